//! Flume's Kafka sink, on an idempotent producer.

mod batch;
mod producer;

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::{Mutex, Semaphore};

use super::{Batch, Destination, Diagnosis, Error, Sink};
use crate::java::date::Zone;
use crate::options::{Nested, Section};
use crate::pipeline::template::Template;
use crate::remote::kafka::{Keys, Role, Settings, TOPIC_RULE, is_topic};

pub const NAMES: &[&str] = &["kafka", "org.apache.flume.sink.kafka.KafkaSink"];
/// Of the batches that the producer has and Kafka has not confirmed.
const UNCONFIRMED_BYTES: usize = 2 << 20;

#[derive(Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(rename = "KafkaSink")]
pub struct Options {
    /// `bootstrap.servers`; `topic`, which may have escapes such as `%{app}` and is `default-flume-topic` unless given;
    /// and Java's properties under `producer`. Required.
    #[serde(rename = "kafka")]
    _kafka: Nested,
    /// Whether a message is a Flume event in Avro, and not just the body. Default: false.
    use_flume_event_format: bool,
    /// Whether a header may name another topic. Default: true.
    allow_topic_override: Option<bool>,
    /// That header, which a Kafka source sets. Default: topic.
    topic_header: Option<String>,
    /// The header that names the partition. Default: none.
    partition_id_header: Option<String>,
    /// The partition of the other events. Default: by the header `key`, or any.
    default_partition_id: Option<u16>,
    /// The header that has the message's time, in milliseconds. Default: none.
    timestamp_header: Option<String>,
    /// Headers, each with its name in the message. Default: none.
    header: BTreeMap<String, String>,
    /// An older key for `kafka.topic`.
    topic: Option<String>,
    /// An older key for `kafka.bootstrap.servers`.
    #[serde(rename = "brokerList")]
    _broker_list: Option<String>,
    /// An older key for `kafka.producer.acks`.
    #[serde(rename = "requiredAcks")]
    _required_acks: Option<String>,
    /// The ZooKeeper that lists the brokers. Default: none.
    #[serde(rename = "zookeeperConnect")]
    _zookeeper_connect: Option<String>,
}

struct Kafka {
    options: Options,
    settings: Settings,
    topic: Template,
    /// As it is written.
    topic_text: String,
    zone: Zone,
    producer: Mutex<Option<producer::Producer>>,
    room: Arc<Semaphore>,
}

pub fn build(options: Options, section: &Section<'_>, (): &()) -> Option<Arc<dyn Sink>> {
    let mut keys = Keys::of(section.get("kafka"));
    let settings = Settings::read(Role::Producer, &mut keys, section);
    let older = || (options.topic.clone().unwrap_or("default-flume-topic".into()), section.get("topic"));
    let (topic_text, key) = keys.take("topic").unwrap_or_else(older);
    keys.finish();
    let topic: Template = key.check(topic_text.parse())?;
    if topic.is_constant() && !is_topic(&topic_text) {
        return key.fail(TOPIC_RULE);
    }
    let zone = key.check(Zone::process())?;
    let room = Arc::new(Semaphore::new(UNCONFIRMED_BYTES));
    Some(Arc::new(Kafka { options, settings: settings?, topic, topic_text, zone, producer: Mutex::default(), room }))
}

#[async_trait::async_trait]
impl Sink for Kafka {
    fn new_batch(self: Arc<Self>, _: usize) -> Box<dyn Batch> {
        Box::new(batch::Messages::new(self))
    }

    fn destination(&self) -> Option<Destination> {
        Some(Destination {
            system: "Kafka",
            address: self.settings.address(),
            table: self.topic_text.clone(),
            is_embedded: false,
        })
    }

    async fn check(&self) -> Result<(), Error> {
        self.ask(self.topic.constant()).await.map(drop)
    }

    async fn reach(&self) -> Result<(), String> {
        self.reachable_producer().await.map(drop).map_err(|error| error.message)
    }

    /// Asking about a topic could create it, so this leaves it out.
    async fn diagnose(&self) -> Diagnosis {
        let error = self.ask(None).await.err().map(|error| error.message);
        Diagnosis { reached: error.is_none().then(|| self.settings.address()), error, ..Diagnosis::default() }
    }
}
