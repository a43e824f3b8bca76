//! A rule as it applies to one structure: fields found, and thresholds in the fields' own units.

use std::sync::Arc;

use jiff::tz::TimeZone;
use tocsin_core::{Code, Error, Id, Result};

use crate::{Condition, Operator, Reading, Rule, Sensor, Structure, Value, unit};

pub struct Check {
    pub subscription: Id,
    pub rule: Arc<Rule>,
    pub(crate) tests: Vec<Test>,
}

pub(crate) struct Test {
    pub field: usize,
    pub is: Operator,
    /// None for the sensor's warning level, and where no value is compared.
    pub limit: Option<Value>,
    upper: f64,
    clear: Option<f64>,
    margin: f64,
}

impl Check {
    pub fn new(subscription: Id, rule: Arc<Rule>, structure: &Structure) -> Result<Self> {
        Ok(Self { subscription, tests: Self::tests(&rule, structure)?, rule })
    }

    pub(crate) fn tests(rule: &Rule, structure: &Structure) -> Result<Vec<Test>> {
        let test = |(number, condition)| {
            Test::new(condition, structure).map_err(|error| error.at(format!("conditions[{number}]")))
        };
        let tests: Vec<Test> = rule.conditions.iter().enumerate().map(test).collect::<Result<_>>()?;
        match tests.iter().find(|one| tests.iter().any(|other| one.lies_above(other))) {
            Some(test) => {
                let name = &structure.fields[test.field].name;
                Err(Error::invalid(format!(
                    "no {name} meets all the conditions; for either, subscribe twice"
                ))
                .at("conditions"))
            }
            None => Ok(tests),
        }
    }

    /// None if a missing value leaves it open. While `is_raised`, clear levels take the place of thresholds.
    pub(crate) fn holds(&self, sensor: &Sensor, reading: &Reading, is_raised: bool) -> Option<bool> {
        let mut verdict = Some(true);
        for test in &self.tests {
            match test.holds(sensor, reading, is_raised) {
                Some(false) => return Some(false),
                None => verdict = None,
                Some(true) => {}
            }
        }
        verdict
    }

    /// The levels on a field at which it alerts for this sensor, in that field's unit.
    pub fn levels(&self, sensor: &Sensor, field: usize) -> Vec<f64> {
        let of = |test: &Test| [test.threshold(sensor), (test.is == Operator::Between).then_some(test.upper)];
        self.tests.iter().filter(|test| test.field == field).flat_map(of).flatten().collect()
    }
}

impl Test {
    fn new(condition: &Condition, structure: &Structure) -> Result<Self> {
        let &Condition { is, upper, clear, clear_margin, .. } = condition;
        let number =
            condition.property.as_deref().map_or(Ok(structure.main()), |name| structure.find(name))?;
        let field = &structure.fields[number];
        let refuse = |why: String| Err(Error::invalid(why));
        let is_ordered = is.direction().is_some() || is == Operator::Between;
        if is_ordered && !field.is_numeric() {
            return refuse(format!("{} is not a number, so it cannot be {is}", field.name));
        } else if upper.is_some() != (is == Operator::Between) {
            return refuse("between needs an upper bound, and nothing else takes one".into());
        } else if (clear.is_some() || clear_margin.is_some()) && is.direction().is_none() {
            return refuse(format!("a clear level goes with above or below, not with {is}"));
        } else if clear.is_some() && (clear_margin.is_some() || condition.is_on_warning_level()) {
            return refuse("give clear or clear_margin, and for the warning level only clear_margin".into());
        } else if condition.is_on_warning_level() && number != structure.main() {
            return refuse(format!("a warning level is that of {}", structure.main_field().name));
        }
        let convert =
            |value| condition.unit.as_ref().map_or(Ok(value), |from| unit::convert(value, from, &field.unit));
        if condition.unit.is_some() && convert(2.0)? < convert(1.0)? {
            return refuse(format!("the scale of {} runs the other way; use its own unit", field.name));
        }
        let limit = match (&condition.value, is) {
            (None, Operator::Present) => None,
            (Some(_), Operator::Present) => return refuse("present takes no value".into()),
            _ if condition.is_on_warning_level() => None,
            (Some(Value::Number(value)), _) if field.is_numeric() => Some(Value::Number(convert(*value)?)),
            (value, _) => {
                let text = value.as_ref().map(Value::to_string).unwrap_or_default();
                match field.parse(&text, '.', &TimeZone::UTC)? {
                    Some(Value::Number(value)) => Some(Value::Number(convert(value)?)),
                    None => return Err(Error::new(Code::MissingValue, format!("{is} needs a value"))),
                    other => other,
                }
            }
        };
        let test = Self {
            field: number,
            is,
            upper: upper.map_or(Ok(f64::MAX), convert)?,
            clear: clear.map(convert).transpose()?,
            margin: clear_margin
                .map_or(Ok(0.0), |margin| Ok::<_, Error>(convert(margin)? - convert(0.0)?))?,
            limit,
        };
        let threshold = test.limit.as_ref().and_then(Value::number);
        let gap = threshold.zip(test.clear).map_or(test.margin, |(threshold, clear)| {
            (threshold - clear) * is.direction().unwrap_or_default()
        });
        if threshold.is_some_and(|threshold| threshold > test.upper) {
            return refuse("the lower bound is above the upper".into());
        } else if gap < 0.0 {
            return refuse("the clear level is on the alerting side of the threshold".into());
        }
        Ok(test)
    }

    /// Whether every value that passes it is too high for `other`.
    fn lies_above(&self, other: &Self) -> bool {
        use Operator::{Above, AtLeast, AtMost, Below, Between, Equal};
        let limit = |test: &Self| test.limit.as_ref().and_then(Value::number);
        let floor = limit(self).filter(|_| matches!(self.is, Above | AtLeast | Between | Equal));
        let ceiling = match other.is {
            Between => Some(other.upper),
            is => limit(other).filter(|_| matches!(is, Below | AtMost | Equal)),
        };
        let is_open = self.is == Above || other.is == Below;
        self.field == other.field
            && floor.zip(ceiling).is_some_and(|(low, high)| low > high || (is_open && low == high))
    }

    fn threshold(&self, sensor: &Sensor) -> Option<f64> {
        match &self.limit {
            Some(limit) => limit.number(),
            None => self.is.direction().and(sensor.warning_level),
        }
    }

    fn holds(&self, sensor: &Sensor, reading: &Reading, is_raised: bool) -> Option<bool> {
        let value = reading.value(self.field)?;
        match self.is {
            Operator::Present => return Some(true),
            Operator::Equal => return Some(value.is_same(self.limit.as_ref()?)),
            Operator::NotEqual => return Some(!value.is_same(self.limit.as_ref()?)),
            _ => {}
        }
        let (value, threshold) = (value.number()?, self.threshold(sensor)?);
        if is_raised && let Some(direction) = self.is.direction() {
            let by_margin = || (self.margin > 0.0).then(|| unit::tidy(threshold - direction * self.margin));
            if let Some(clear) = self.clear.or_else(by_margin) {
                return Some((value - clear) * direction >= 0.0);
            }
        }
        Some(match self.is {
            Operator::Above => value > threshold,
            Operator::Below => value < threshold,
            Operator::AtMost => value <= threshold,
            _ => (threshold..=self.upper).contains(&value),
        })
    }
}
