use super::options::SourceOptions;
use super::{INGEST_PORT, Selector, check_name};
use crate::options::{Address, Section, Size};
use crate::pipeline::interceptor::{Interceptor, Registry};
use crate::sources::http::handler::Handler;

/// A frame's length must fit in 32 bits, even after interceptors have added to the request.
const MAX_REQUEST_BYTES: Size = Size::mib(256);

pub struct Source {
    pub name: String,
    pub options: SourceOptions,
    pub handler: Handler,
    pub interceptors: Vec<NamedInterceptor>,
    pub selector: Selector,
    /// Whether every interceptor [is quick](Interceptor::is_quick).
    pub is_quick: bool,
}

/// An interceptor in a chain.
pub struct NamedInterceptor {
    /// As configured, or else the type, with a number after it if that is taken.
    pub name: String,
    pub kind: &'static str,
    pub interceptor: Box<dyn Interceptor>,
}

impl Source {
    pub(super) fn read(name: &str, section: &Section<'_>, sinks: &[&str], registry: &Registry) -> Option<Self> {
        let mut options: SourceOptions = section.read()?;
        options.listen = options.listen.or(&Address::loopback(INGEST_PORT));
        if options.max_request_bytes.0 == 0 || options.max_request_bytes > MAX_REQUEST_BYTES {
            section.get("maxRequestBytes").error(format!("must be above 0 and at most {MAX_REQUEST_BYTES}"));
        }
        let tls_files = options
            .tls
            .iter_mut()
            .flat_map(|tls| [&mut tls.cert_file, &mut tls.key_file].into_iter().chain(&mut tls.client_ca_file));
        for file in tls_files.chain(&mut options.bearer_token_file) {
            *file = section.environment().resolve(file);
        }

        let handler = Handler::read(&section.get("handler"));
        let interceptors = read_interceptors(&section.get("interceptors"), registry);
        let selector = Selector::read(&section.get("selector"), sinks);
        let (handler, interceptors, selector) = (handler?, interceptors?, selector?);
        let is_quick = interceptors.iter().all(|named| named.interceptor.is_quick());
        Some(Self { name: name.to_owned(), options, handler, interceptors, selector, is_quick })
    }
}

fn read_interceptors(section: &Section<'_>, registry: &Registry) -> Option<Vec<NamedInterceptor>> {
    let items = section.items();
    let chosen_names: Vec<Option<String>> = items.iter().map(|item| item.get("name").read().flatten()).collect();
    let mut taken: Vec<String> = chosen_names.iter().flatten().cloned().collect();
    let mut interceptors = Vec::new();
    for (index, (item, chosen)) in items.iter().zip(&chosen_names).enumerate() {
        if let Some(name) = chosen {
            check_name(name, &item.get("name"));
            if chosen_names[..index].contains(chosen) {
                item.get("name").error("another interceptor of this source has this name");
            }
        }
        let Some((kind, interceptor)) = registry.interceptors.build(&item.sharing(&["name"]), None, registry) else {
            continue;
        };
        let numbered = (2..).map(|number| format!("{kind}_{number}"));
        let name = chosen
            .clone()
            .or_else(|| [kind.to_owned()].into_iter().chain(numbered).find(|name| !taken.contains(name)))?;
        taken.push(name.clone());
        interceptors.push(NamedInterceptor { name, kind, interceptor });
    }
    (interceptors.len() == items.len()).then_some(interceptors)
}
