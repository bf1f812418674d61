//! Finds the stream that a message belongs to.

use foldhash::HashMap;

use crate::error::{Error, Result};
use crate::plan::Plan;

pub(super) struct Router<'p> {
    /// For each name, its streams' namespaces and places in the plan.
    by_name: HashMap<&'p str, Vec<(Option<&'p str>, usize)>>,
}

impl<'p> Router<'p> {
    pub fn new(plan: &'p Plan) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::default();
        for (index, stream) in plan.streams.iter().enumerate() {
            let id = &stream.config.id;
            by_name.entry(id.name.as_str()).or_default().push((id.namespace.as_deref(), index));
        }
        Self { by_name }
    }

    /// When either side has no namespace, a unique name is enough.
    #[inline]
    pub fn find(&self, namespace: Option<&str>, name: &str, line: u64) -> Result<Option<usize>> {
        let namespace = namespace.filter(|namespace| !namespace.is_empty());
        let Some(streams) = self.by_name.get(name) else { return Ok(None) };
        if let Some((_, index)) = streams.iter().find(|(candidate, _)| *candidate == namespace) {
            return Ok(Some(*index));
        }
        if namespace.is_some() && streams.iter().all(|(candidate, _)| candidate.is_some()) {
            return Ok(None);
        }
        match streams[..] {
            [(_, index)] => Ok(Some(index)),
            _ => Err(Error::config(format!(
                "Input line {line} is ambiguous: the catalog has several streams named \"{name}\", and its \
                 namespace matches none of them. Make the source send the catalog's namespaces, or sync \
                 those streams separately."
            ))),
        }
    }
}
