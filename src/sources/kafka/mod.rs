//! Flume's Kafka source: a member of a consumer group, which commits an offset once its event is in the spool.

mod consumer;
mod group;
mod messages;

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Context, Request, Source, records};
use crate::java::regex::Regex;
use crate::options::{Nested, Section};
use crate::pipeline::{InputError, Processor};
use crate::remote::kafka::{Keys, Role, Settings, TOPIC_RULE, is_topic};
use messages::Messages;

pub const NAMES: &[&str] = &["kafka", "org.apache.flume.source.kafka.KafkaSource"];

#[derive(Default, serde::Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(rename = "KafkaSource")]
pub struct Options {
    /// `bootstrap.servers`; a list of `topics`, or `topics.regex`, which is matched every 10 s; and Java's properties
    /// under `consumer`. Required.
    #[serde(rename = "kafka")]
    _kafka: Nested,
    /// Whether a message is a Flume event in Avro, and not just a body. One that is not is a dead letter. Default:
    /// false.
    use_flume_event_format: bool,
    /// Whether a header takes the topic. Default: true.
    set_topic_header: Option<bool>,
    /// That header. Default: topic.
    topic_header: Option<String>,
    /// Whether the headers `timestamp`, `partition` and `offset` are set. `key` always is, if there is one. Default:
    /// true.
    set_position_headers: Option<bool>,
    /// Headers, each with the name of the message's header that it takes. Default: none.
    header: BTreeMap<String, String>,
    /// An older key for `kafka.topics`.
    topic: Option<String>,
    /// An older key for `kafka.consumer.group.id`.
    #[serde(rename = "groupId")]
    _group_id: Option<String>,
    /// An older key for `kafka.bootstrap.servers`.
    #[serde(rename = "brokerList")]
    _broker_list: Option<String>,
    /// The ZooKeeper that lists the brokers, and may have the group's offsets. Default: none.
    #[serde(rename = "zookeeperConnect")]
    _zookeeper_connect: Option<String>,
    /// Whether a group without offsets takes those in that ZooKeeper. Default: true.
    migrate_zookeeper_offsets: Option<bool>,
}

struct Kafka {
    options: Options,
    settings: Settings,
    topics: Topics,
}

enum Topics {
    Listed(Vec<String>),
    Matching(Regex),
}

pub fn build(options: Options, section: &Section<'_>, (): &()) -> Option<Arc<dyn Source>> {
    let mut keys = Keys::of(section.get("kafka"));
    let settings = Settings::read(Role::Consumer, &mut keys, section);
    let older = options.topic.clone().map(|topic| (topic, section.get("topic")));
    let topics = match (keys.take("topics.regex"), keys.take("topics").or(older)) {
        (Some((pattern, key)), _) => key.check(Regex::new(&pattern)).map(Topics::Matching),
        (None, Some((list, key))) => {
            let names: Vec<String> = list.split(',').map(|name| name.trim().into()).collect();
            if names.iter().all(|name| is_topic(name)) { Some(Topics::Listed(names)) } else { key.fail(TOPIC_RULE) }
        }
        (None, None) => keys.section.get("topics").fail("this or `topics.regex` is required"),
    };
    keys.finish();
    Some(Arc::new(Kafka { options, settings: settings?, topics: topics? }))
}

#[async_trait::async_trait]
impl Source for Kafka {
    async fn run(self: Arc<Self>, context: Context) {
        context.run_blocking(move |context, runtime| consumer::run(&self, context, runtime)).await;
    }

    fn decode(&self, request: Request<'_>, processor: &mut Processor<'_>) -> Result<(), InputError> {
        let topic = if let Topics::Listed(names) = &self.topics { &names[0] } else { "sample" };
        records::feed(&Messages::of_sample(&self.options, topic, request.body, processor.now()), processor)
    }
}
