//! A model that takes prose and drives the skills.
