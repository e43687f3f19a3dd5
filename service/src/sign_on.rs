//! Takes a trusted proxy's word on who has signed on.

use std::net::IpAddr;
use std::str::FromStr;

use axum::http::{HeaderMap, HeaderName};
use ipnet::IpNet;

use crate::roles::{Caller, Proof, Role};

const MAX_NAME_BYTES: usize = 256;

pub struct SignOn {
    pub user_header: HeaderName,
    /// Its values are lists with commas.
    pub groups_header: Option<HeaderName>,
    pub proxies: Vec<IpNet>,
    pub grants: Vec<Grant>,
}

/// `USER=ROLE`, `group:GROUP=ROLE` or `*=ROLE`.
#[derive(Clone, Debug)]
pub struct Grant {
    to: Grantee,
    role: Role,
}

#[derive(Clone, Debug)]
enum Grantee {
    Everyone,
    User(String),
    Group(String),
}

impl SignOn {
    /// `None` if no trusted proxy names anybody. The error says why the person who is named is refused.
    pub(crate) fn caller(&self, peer: IpAddr, headers: &HeaderMap) -> Result<Option<Caller>, String> {
        if !self.proxies.iter().any(|network| network.contains(&peer)) {
            return Ok(None);
        }
        let mut values = headers.get_all(&self.user_header).iter();
        let Some(value) = values.next() else { return Ok(None) };
        if values.next().is_some() {
            return Err(format!("{} came twice; the proxy must replace a client's own", self.user_header));
        } else if value.is_empty() {
            return Ok(None);
        }
        let is_sound = |name: &&str| name.len() <= MAX_NAME_BYTES && !name.contains(char::is_control);
        let name = str::from_utf8(value.as_bytes()).ok().filter(is_sound);
        let name = name.ok_or_else(|| format!("{} is not a name of up to {MAX_NAME_BYTES} bytes", self.user_header))?;

        let lists = self.groups_header.iter().flat_map(|header| headers.get_all(header));
        let lists = lists.filter_map(|list| str::from_utf8(list.as_bytes()).ok());
        let groups: Vec<_> = lists.flat_map(|list| list.split(',')).map(str::trim).collect();
        let applies = |grant: &&Grant| match &grant.to {
            Grantee::Everyone => true,
            Grantee::User(user) => user == name,
            Grantee::Group(group) => groups.contains(&group.as_str()),
        };
        let role = self.grants.iter().filter(applies).map(|grant| grant.role).max();
        let role = role.ok_or_else(|| format!("{name} has signed on, but no --auth-role gives them a role"))?;
        Ok(Some(Caller::named(name.into(), role, Proof::SignOn)))
    }
}

impl Grant {
    pub fn is_for_group(&self) -> bool {
        matches!(self.to, Grantee::Group(_))
    }
}

impl FromStr for Grant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const FORMS: &str = "expected USER=ROLE, group:GROUP=ROLE or *=ROLE";
        let (to, role) = text.rsplit_once('=').ok_or(FORMS)?;
        let to = match (to.trim(), to.trim().strip_prefix("group:")) {
            ("", _) | (_, Some("")) => return Err(FORMS.into()),
            ("*", _) => Grantee::Everyone,
            (pattern, _) if pattern.contains('*') => return Err("`*` stands only by itself, for everyone".into()),
            (_, Some(group)) => Grantee::Group(group.trim().into()),
            (user, None) => Grantee::User(user.into()),
        };
        match role.parse()? {
            Role::Edge => Err("the role edge is for tokens; a person is a viewer, an editor or an admin".into()),
            role => Ok(Self { to, role }),
        }
    }
}
