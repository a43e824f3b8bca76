//! Readings, and the rules that match them. Nothing here does I/O.

mod area;
mod check;
mod field;
mod index;
mod observation;
mod phenomena;
mod rule;
mod sensor;
mod structure;
mod track;
pub mod unit;
mod view;
mod watch;
mod wording;

pub use area::{Area, Cell, Position};
pub use check::Check;
pub use field::{Field, Kind, Role, is_missing, plain_name};
pub use index::{Bucket, Index};
pub use observation::{Data, Measure, Observation, Reader};
pub use rule::{Condition, Operator, Rule, WARNING_LEVEL};
pub use sensor::{Event, Match, Reading, Sensor, Value};
pub use structure::{Separators, Structure};
pub use track::{Standing, Track};
pub use view::{MatchView, ReadingView};
pub use watch::{Firing, Watches};
pub use wording::{Wording, amount, label};
