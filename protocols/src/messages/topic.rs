use std::str::FromStr;

use model::{Invalid, quoted};

/// An MQTT topic filter in which `{station}` stands for a level that names the station. As the
/// last level it takes all the rest, since names may hold slashes. `{quantity}` takes one level.
#[derive(Debug, Clone)]
pub struct Pattern(Vec<Level>);

#[derive(Debug, Clone, PartialEq)]
enum Level {
    Exact(String),
    Any,
    Rest,
    Station,
    Quantity,
}

#[derive(Debug, Default, PartialEq)]
pub struct Named<'a> {
    pub station: Option<&'a str>,
    pub quantity: Option<&'a str>,
}

impl FromStr for Pattern {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let last = text.matches('/').count();
        let level = |(at, level): (usize, &str)| match level {
            "+" => Ok(Level::Any),
            "#" if at == last => Ok(Level::Rest),
            "{station}" => Ok(Level::Station),
            "{quantity}" => Ok(Level::Quantity),
            _ if text.is_empty() || level.contains(['+', '#', '{', '}']) => Err(Invalid(format!(
                "the topic {} is not valid: +, {{station}}, {{quantity}} and a final # each take a whole level",
                quoted(text)
            ))),
            _ => Ok(Level::Exact(level.into())),
        };
        text.split('/').enumerate().map(level).collect::<Result<_, _>>().map(Self)
    }
}

impl Pattern {
    pub fn filter(&self) -> String {
        let levels = self.0.iter().enumerate().map(|(at, level)| match level {
            Level::Exact(text) => text,
            Level::Rest => "#",
            Level::Station if at + 1 == self.0.len() => "#",
            Level::Any | Level::Station | Level::Quantity => "+",
        });
        levels.collect::<Vec<_>>().join("/")
    }

    pub fn capture<'a>(&self, topic: &'a str) -> Option<Named<'a>> {
        let (mut named, mut rest) = (Named::default(), Some(topic));
        for (at, level) in self.0.iter().enumerate() {
            if *level == Level::Rest {
                return Some(named);
            }
            let takes_rest = *level == Level::Station && at + 1 == self.0.len();
            let split = rest?.split_once('/').filter(|_| !takes_rest);
            let text = split.map_or(rest?, |(text, _)| text);
            rest = split.map(|(_, rest)| rest);
            match level {
                Level::Exact(exact) if exact != text => return None,
                Level::Station => named.station = Some(text),
                Level::Quantity => named.quantity = Some(text),
                _ => {}
            }
        }
        rest.is_none().then_some(named)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_filters_and_captures() {
        let station = |pattern: &str, topic| {
            pattern.parse::<Pattern>().unwrap().capture(topic).map(|n| n.station)
        };
        assert_eq!(station("airshed/{station}", "airshed/yard/east"), Some(Some("yard/east")));
        assert_eq!(station("tele/{station}/SENSOR", "tele/barn/SENSOR"), Some(Some("barn")));
        assert_eq!(station("tele/{station}/SENSOR", "tele/barn/LWT"), None);
        assert_eq!(station("a/+", "a/b/c"), None);
        assert_eq!(station("a/#", "a"), Some(None));
        assert_eq!("a/{station}/+/{station}".parse::<Pattern>().unwrap().filter(), "a/+/+/#");
        assert!("a/#/b".parse::<Pattern>().is_err());
    }
}
