// Run by tests/tests/playground/browser.rs, which serves the agents. The files share one browser.

import "./page.test.js";
import "./forms.test.js";
import "./pauses.test.js";
import "./tasks.test.js";
