//! Names the members of `STRUCT` columns, by the rule that names columns.

use super::bookkeeping::MemberName;
use super::declared::{Declared, Nested};
use super::names::{Candidate, resolve_collisions};
use crate::config::Naming;
use crate::schema::fold;

/// The `known` names, and one for each declared member that has none. No name ever passes to another member,
/// unless that is the same one respelled.
pub(super) fn name_members(declared: &Declared, known: &[MemberName], naming: Naming) -> Vec<MemberName> {
    let members = match &declared.nested {
        Some(Nested::Members(members)) => members,
        Some(Nested::Items(items)) => return name_members(items, known, naming),
        None => return known.to_vec(),
    };
    let mut named = known.to_vec();
    let is_declared = |key: &String| members.iter().any(|(declared, _)| declared == key);
    let mut unnamed = Vec::new();
    for (key, _) in members.iter().filter(|(key, _)| known.iter().all(|member| member.key != *key)) {
        match named
            .iter_mut()
            .find(|member| !is_declared(&member.key) && naming.apply(&member.key) == naming.apply(key))
        {
            Some(respelled) => respelled.key = key.clone(),
            None => unnamed.push(key),
        }
    }

    let candidate = |key: &&String| Candidate { held: None, own: naming.apply(key), inherited: Vec::new() };
    let taken = named.iter().map(|member| fold(&member.name)).collect();
    let names = resolve_collisions(&unnamed.iter().map(candidate).collect::<Vec<_>>(), taken, |_| false);
    let new = unnamed.into_iter().zip(names);
    named.extend(new.map(|(key, (name, _))| MemberName { key: key.clone(), name, members: Vec::new() }));

    for member in &mut named {
        if let Some((_, declared)) = members.iter().find(|(key, _)| *key == member.key) {
            member.members = name_members(declared, &member.members, naming);
        }
    }
    named
}
