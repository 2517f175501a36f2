use super::*;

type Find = fn(&str, &SecretKeys) -> Vec<Secret>;

/// Every secret in `text` is `hunter2`, and there are `count` of them. All else that might look like one says `plain`.
#[track_caller]
fn assert_hides(find: Find, text: &str, count: usize) -> String {
    let secrets = find(text, &SecretKeys::of(&Registry::default()));
    let shown = Searched::new(None, String::new(), secrets, text.to_owned()).without_secrets();
    assert!(!shown.contains("hunter2") && shown.matches(HIDDEN).count() == count, "{shown}");
    assert_eq!(shown.matches("plain").count(), text.matches("plain").count(), "{shown}");
    assert_eq!(shown.lines().count(), text.lines().count());
    shown
}

#[test]
fn yaml_has_its_secrets_where_the_schema_and_kafka_have_them() {
    let text = r#"
sources:
  password:
    tls: {keystoreFile: plain, keystorePassword: "hunter2", ClientCAPassword: &shared hunter2}
    selector: {type: multiplexing, header: auth.token, mapping: {reset_password: plain, keystorePassword: plain}}
    interceptors:
      - {type: set, headers: {auth.token: plain}}
      - type: lua
        options: {secret: plain}
        script: |
          options.secret = "plain"
  avro:
    type: avro
    # keystorePassword: hunter2
    tls:
      keystorePassword: >-
        hunter2
        hunter2
      clientCaPassword: ${env:plain}
  kafka:
    type: kafka
    kafka:
      topics: plain
      consumer.ssl.key.password: ${env:PASSWORD:-hunter2}
      consumer: {sasl.jaas.config: 'Module required username="me" password="hunter2";'}
sinks:
  hbase:
    hbase: {tls: {caPassword: *shared, keystorePassword: hunter2}}
    failover: [{hbase: {tls: {caPassword: 'hunter2'}}}]
    serializer: {columns: {"d:password": plain}}
  kafka:
    kafka:
      producer.ssl: {truststore: {password: hunter2}, keystore.key: hunter2}
      producer.sasl.jaas.config: Module required username="plain" password="${env:PASSWORD}";
"#;
    for text in [text.to_owned(), text.replace('\n', "\r\n")] {
        let shown = assert_hides(find::in_yaml, &text, 10);
        assert_eq!(assert_hides(find::in_yaml, &shown, 10), shown);
        assert!(crate::config::yaml::parse(&shown).is_ok());
    }
}

#[test]
fn a_property_goes_by_its_name_unless_the_user_chose_that() {
    let text = "a.sources.r.keystorePassword = hunter2\n\
        # a.sources.r.keystore-password:hunter2\r\n\
        # The password is plain \\\n\
        a.sinks.k.kafka.producer.sasl.jaas.config=Module \\\r\n  password=hunter2;\r\n\
        a.sinks.j.kafka.producer.sasl.jaas.config=Krb5LoginModule required keyTab=\"plain\";\n\
        other.sinks.es.password hunter2\n\
        a.sources.s.keystorePassword = ${indirect}\nindirect = ${pw}\npw = hunter2\n\
        a.sources.r.selector.mapping.reset_password = plain\n\
        a.sources.r.headers.app.auth.token = plain\n\
        a.sources.r.interceptors.hash.secret = plain\n\
        a.sources.r.interceptors.password.searchPattern = password=plain\n";
    assert_hides(find::in_properties, text, 5);
}

#[test]
fn of_other_files_only_hadoops_have_secrets() {
    let site = "<configuration>\n<property><name>hbase.rpc.tls.keystore.password</name>\n<value>hunter2</value></property>\n\
        <property><value><![CDATA[hunter2]]></value><name> fs.s3a.secret.key </name></property>\n\
        <property name='a.password' value='hunter2'/>\n\
        <property><name>empty.password</name><value/></property>\n\
        <property><name>hbase.zookeeper.quorum</name><value>plain</value></property>\n</configuration>";
    assert_hides(|text, _| find::in_site(text), site, 3);
    assert_hides(|text, _| find::in_site(text), "hash.secret = plain\nsetValues { auth.token : plain }", 0);
}
