use serde::Deserialize;

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum NumberType {
    #[default]
    U16,
    I16,
    U32,
    I32,
    F32,
}

/// How a 32-bit number's bytes lie on the wire, with A the most significant.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum WordOrder {
    #[default]
    Abcd,
    Cdab,
    Badc,
    Dcba,
}

impl WordOrder {
    /// Turns wire order into ABCD, and back again.
    fn arrange(self, words: &[u16]) -> Vec<u16> {
        let mut words = words.to_vec();
        if matches!(self, WordOrder::Cdab | WordOrder::Dcba) {
            words.reverse();
        }
        if matches!(self, WordOrder::Badc | WordOrder::Dcba) {
            words.iter_mut().for_each(|word| *word = word.swap_bytes());
        }
        words
    }

    pub(super) fn bits(self, words: &[u16]) -> u32 {
        self.arrange(words).into_iter().fold(0, |bits, word| bits << 16 | u32::from(word))
    }
}

impl NumberType {
    pub fn registers(self) -> u16 {
        if matches!(self, NumberType::U16 | NumberType::I16) { 1 } else { 2 }
    }

    pub fn decode(self, words: &[u16], order: WordOrder) -> f64 {
        let bits = order.bits(words);
        match self {
            NumberType::U16 | NumberType::U32 => bits.into(),
            NumberType::I16 => (bits as i16).into(),
            NumberType::I32 => (bits as i32).into(),
            // The shortest decimal that is this float: 12.34, and not 12.340000152587891.
            NumberType::F32 => f32::from_bits(bits).to_string().parse().unwrap_or(f64::NAN),
        }
    }

    pub fn encode(self, raw: f64, order: WordOrder) -> Vec<u16> {
        let bits = match self {
            NumberType::U16 => u32::from(raw.round() as u16),
            NumberType::I16 => raw.round() as i16 as u32,
            NumberType::U32 => raw.round() as u32,
            NumberType::I32 => raw.round() as i32 as u32,
            NumberType::F32 => (raw as f32).to_bits(),
        };
        order.arrange(&[(bits >> 16) as u16, bits as u16][usize::from(2 - self.registers())..])
    }
}
