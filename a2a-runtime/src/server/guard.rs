//! Keeps a server that is meant for this machine from being reached through a proxy, or by a web page.

use super::origin::{is_loopback, origin_of};
use super::settings::Settings;
use crate::protocol::{Error, ErrorKind};
use http::header::{HOST, HeaderName, ORIGIN};
use http::request::Parts;
use http::uri::{Authority, Uri};

/// The host and port that the request was sent to, if it says.
pub fn authority(request: &Parts) -> Result<Option<Authority>, Error> {
    let Some(host) = request.headers.get(HOST) else { return Ok(request.uri.authority().cloned()) };
    let authority = Authority::try_from(host.as_bytes()).ok().filter(|authority| !authority.as_str().contains('@'));
    authority.map(Some).ok_or_else(|| {
        ErrorKind::Forbidden.because("The Host header is not a host. To serve under a name, set A2A_PUBLIC_URL.")
    })
}

pub fn check(request: &Parts, settings: &Settings) -> Result<(), Error> {
    let public = settings.public_url.as_ref();
    let is_ours = |host: &str| is_loopback(host) || public.is_some_and(|url| url.host.eq_ignore_ascii_case(host));
    if authority(request)?.is_some_and(|authority| !is_ours(authority.host())) {
        return Err(ErrorKind::Forbidden.because("The Host header is neither loopback nor that of the public URL. To serve under this name, set A2A_PUBLIC_URL."));
    }
    check_origin(request, settings)
}

pub fn check_origin(request: &Parts, settings: &Settings) -> Result<(), Error> {
    let public = settings.public_url.as_ref();
    let is_allowed = |uri: Uri| {
        uri.host().is_some_and(is_loopback)
            || origin_of(&uri)
                .is_some_and(|origin| public.is_some_and(|url| url.origin == origin) || settings.cors.contains(&origin))
    };
    if request.headers.get(ORIGIN).is_some_and(|origin| !Uri::try_from(origin.as_bytes()).is_ok_and(is_allowed)) {
        return Err(ErrorKind::Forbidden.because("The Origin header is neither loopback nor that of A2A_PUBLIC_URL. To let a page call this agent, use `Server::cors`."));
    }
    Ok(())
}

/// A proxy or a tunnel makes every caller look local.
pub fn check_is_direct(request: &Parts) -> Result<(), Error> {
    let says_forwarded =
        |name: &&str| ["forwarded", "via", "x-real-ip"].contains(name) || name.starts_with("x-forwarded-");
    match request.headers.keys().map(HeaderName::as_str).find(says_forwarded) {
        None => Ok(()),
        Some(name) => Err(ErrorKind::Forbidden.because(format!(
            "The header {name} says that this request was forwarded, but the agent serves only its own machine. To \
             serve through a proxy, set A2A_PUBLIC_URL, and add an authenticator or set A2A_ANONYMOUS=1."
        ))),
    }
}
