use jiff::fmt::StdFmtWrite;
use jiff::fmt::temporal::DateTimePrinter;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::fmt;
use std::time::{Duration, SystemTime};

/// A moment, kept to the microsecond and written in UTC to the millisecond.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub(crate) jiff::Timestamp);

impl Timestamp {
    /// The system clock's time.
    pub fn now() -> Self {
        Self::from_micros(jiff::Timestamp::now().as_microsecond())
    }

    /// The moment so many microseconds after the Unix epoch, or the nearest that can be written.
    pub fn from_micros(micros: i64) -> Self {
        let nearest = if micros < 0 { jiff::Timestamp::MIN } else { jiff::Timestamp::MAX };
        Self(jiff::Timestamp::from_microsecond(micros).unwrap_or(nearest))
    }

    /// Microseconds since the Unix epoch.
    pub fn as_micros(self) -> i64 {
        self.0.as_microsecond()
    }

    /// How much later it is than `earlier`, or zero if it is not.
    #[cfg(feature = "server")]
    pub(crate) fn since(self, earlier: Self) -> Duration {
        Duration::from_micros((self.as_micros() - earlier.as_micros()).try_into().unwrap_or(0))
    }
}

/// The first microsecond that is not earlier, or the nearest that can be written.
impl From<SystemTime> for Timestamp {
    fn from(time: SystemTime) -> Self {
        match time.duration_since(SystemTime::UNIX_EPOCH) {
            Ok(after) => Self::default() + after.saturating_add(Duration::from_nanos(999)),
            Err(before) => Self::default() - before.duration(),
        }
    }
}

impl From<Timestamp> for SystemTime {
    fn from(time: Timestamp) -> Self {
        let distance = Duration::from_micros(time.as_micros().unsigned_abs());
        if time.as_micros() < 0 { Self::UNIX_EPOCH - distance } else { Self::UNIX_EPOCH + distance }
    }
}

impl std::ops::Add<Duration> for Timestamp {
    type Output = Self;

    fn add(self, duration: Duration) -> Self {
        Self::from_micros(self.as_micros().saturating_add(duration.as_micros().try_into().unwrap_or(i64::MAX)))
    }
}

impl std::ops::Sub<Duration> for Timestamp {
    type Output = Self;

    fn sub(self, duration: Duration) -> Self {
        Self::from_micros(self.as_micros().saturating_sub(duration.as_micros().try_into().unwrap_or(i64::MAX)))
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        static PRINTER: DateTimePrinter = DateTimePrinter::new().precision(Some(3));
        PRINTER.print_timestamp(&self.0, StdFmtWrite(f)).map_err(|_| fmt::Error)
    }
}

impl Serialize for Timestamp {
    fn serialize<S: Serializer>(&self, output: S) -> Result<S::Ok, S::Error> {
        output.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Timestamp {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        parse::<D>(&String::deserialize(input)?)
    }
}

fn parse<'de, D: Deserializer<'de>>(text: &str) -> Result<Timestamp, D::Error> {
    text.trim()
        .parse()
        .map(Timestamp)
        .map_err(|_| serde::de::Error::custom("expected a time such as 2030-01-31T10:00:00Z"))
}

/// `null` and `""` are unset.
pub(super) fn optional<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Timestamp>, D::Error> {
    super::spelling::text(input)?.map(|text| parse::<D>(&text)).transpose()
}

/// Some agents send a time with no zone, which names no moment. Their task is worth having without it.
pub(super) fn if_readable<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Timestamp>, D::Error> {
    Ok(serde_json::Value::deserialize(input)?.as_str().and_then(|text| parse::<D>(text).ok()))
}
