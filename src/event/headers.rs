/// Headers in the order they were added, each name once. Events have few, so a list beats a hash map.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Headers<'a>(Vec<(&'a str, &'a str)>);

impl<'a> Headers<'a> {
    /// The most headers that an event may have.
    pub const LIMIT: usize = 1000;
    /// Room for what a sender and the interceptors usually add, so that the list rarely has to grow.
    pub const USUAL: usize = 12;

    pub fn with_capacity(capacity: usize) -> Self {
        Self(Vec::with_capacity(capacity))
    }

    pub fn get(&self, name: &str) -> Option<&'a str> {
        self.iter().find_map(|(other, value)| (other == name).then_some(value))
    }

    pub fn contains(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    pub fn set(&mut self, name: &'a str, value: &'a str) {
        match self.0.iter_mut().find(|(other, _)| *other == name) {
            Some(header) => header.1 = value,
            None => self.0.push((name, value)),
        }
    }

    /// Adds a header whose name the caller knows to be new, without searching for it.
    pub fn push(&mut self, name: &'a str, value: &'a str) {
        self.0.push((name, value));
    }

    pub fn remove(&mut self, name: &str) {
        self.retain(|other, _| other != name);
    }

    pub fn retain(&mut self, mut keep: impl FnMut(&'a str, &'a str) -> bool) {
        self.0.retain(|&(name, value)| keep(name, value));
    }

    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Like `clone_from`, and sure to reuse the allocation.
    pub fn copy_from(&mut self, other: &Self) {
        self.0.clone_from(&other.0);
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&'a str, &'a str)> + Clone {
        self.0.iter().copied()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<'a> FromIterator<(&'a str, &'a str)> for Headers<'a> {
    fn from_iter<I: IntoIterator<Item = (&'a str, &'a str)>>(pairs: I) -> Self {
        let mut headers = Self::default();
        pairs.into_iter().for_each(|(name, value)| headers.set(name, value));
        headers
    }
}
