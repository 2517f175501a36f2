# The --kerberos part of with-hbase, which sources this file: a private MIT KDC on loopback, and the
# settings that make HBase demand tickets. It reads no system Kerberos configuration and asks no DNS.
# shellcheck shell=bash

realm=HBASE.TEST
mit=${XDG_CACHE_HOME:-$HOME/.cache}/with-hbase-kerberos

# Unpacks the packages, because installing them would create /etc/krb5.conf and system services.
install_kerberos() (
  [[ -d $mit ]] && exit
  debs=(krb5-kdc krb5-admin-server krb5-user libkrb5-3 libkrb5support0 libk5crypto3 libgssapi-krb5-2 libgssrpc4
    libkdb5-10 libkadm5srv-mit12 libkadm5clnt-mit12 libverto1 libverto-libev1 libev4 libss2)
  mkdir -p "${mit%/*}"
  work=$(mktemp -d "$mit.XXXXXX")
  trap 'rm -rf "$work"' EXIT
  cd "$work" || exit
  fetch=(apt-get download -qq -o APT::Sandbox::User=root "${debs[@]}")
  "${fetch[@]}" 2>/dev/null || { apt-get update -qq && "${fetch[@]}"; }
  for deb in ./*.deb; do dpkg-deb -x "$deb" root; done
  mv -T root "$mit"
)

write_kerberos_programs() {
  local libraries program
  libraries=$(printf '%s:' "$mit"/usr/lib/*-linux-* "$mit"/lib/*-linux-*)
  for program in bin/{kinit,klist,kdestroy,kvno} sbin/{kadmin.local,kdb5_util,krb5kdc}; do
    printf '#!/bin/bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' "${libraries%:}" "$mit/usr/$program" >"$HBASE_STATE/bin/${program#*/}"
    chmod +x "$HBASE_STATE/bin/${program#*/}"
  done
}

write_kerberos_configuration() {
  local kdc=127.0.0.1:$1 modules=("$mit"/usr/lib/*/krb5/plugins/kdb)
  cat >"$KRB5_CONFIG" <<END
[libdefaults]
  default_realm = $realm
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_uri_lookup = false
  dns_canonicalize_hostname = false
  rdns = false
  qualify_shortname = ""
  udp_preference_limit = 1
[realms]
  $realm = {
    kdc = $kdc
  }
END
  cat >"$KRB5_KDC_PROFILE" <<END
[kdcdefaults]
  kdc_listen = $kdc
  kdc_tcp_listen = $kdc
[realms]
  $realm = {
    database_name = $HBASE_STATE/kerberos/principals
    key_stash_file = $HBASE_STATE/kerberos/stash
    max_life = 1d
    max_renewable_life = 7d
  }
[dbmodules]
  db_module_dir = ${modules[0]}
[logging]
  default = FILE:$HBASE_STATE/kdc.log
END
}

# add_principal PRINCIPAL KEYTAB_NAME TICKET_LIFE
add_principal() {
  kadmin.local -p admin addprinc -randkey -maxlife "$3" "$1"
  kadmin.local -p admin ktadd -k "$HBASE_STATE/kerberos/$2.keytab" "$1"
}

# start_kdc HOST TICKET_LIFE. Only the client's tickets get that life, so HBase itself outlasts a renewal test.
start_kdc() {
  local dir=$HBASE_STATE/kerberos port
  port=$(free_port)
  export KRB5_CONFIG=$dir/krb5.conf KRB5_KDC_PROFILE=$dir/kdc.conf KRB5CCNAME=FILE:$dir/tickets \
    HBASE_PRINCIPAL=writer@$realm HBASE_KEYTAB=$dir/writer.keytab \
    HBASE_SERVER_PRINCIPAL=hbase/$1@$realm HBASE_THRIFT_PRINCIPAL=thrift/$1@$realm
  mkdir "$dir"
  write_kerberos_programs
  write_kerberos_configuration "$port"
  {
    kdb5_util create -s -P throwaway
    add_principal "$HBASE_SERVER_PRINCIPAL" hbase 1d
    add_principal "$HBASE_THRIFT_PRINCIPAL" thrift 1d
    add_principal "HTTP/$1@$realm" thrift 1d
    add_principal "zookeeper/$1@$realm" zookeeper 1d
    add_principal "$HBASE_PRINCIPAL" writer "$2"
  } >/dev/null
  krb5kdc -n >>"$HBASE_STATE/kdc.log" 2>&1 </dev/null &
  export HBASE_KDC_PID=$!
  wait_for_log "$HBASE_KDC_PID" kdc.log 'commencing operation'
}

# login_section NAME KEYTAB_NAME PRINCIPAL
login_section() {
  echo "$1 { com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true storeKey=true
    keyTab=\"$HBASE_STATE/kerberos/$2.keytab\" principal=\"$3\"; };" >>"$HBASE_STATE/kerberos/jaas.conf"
}

demand_tickets() {
  local dir=$HBASE_STATE/kerberos
  java_flags+=(-Djava.security.krb5.conf="$KRB5_CONFIG" -Djava.security.auth.login.config="$dir/jaas.conf"
    -Dzookeeper.authProvider.1=org.apache.zookeeper.server.auth.SASLAuthenticationProvider -Dzookeeper.sasl.client=false
    -Dzookeeper.kerberos.remove{Host,Realm}FromPrincipal=true)
  # ZooKeeper takes tickets too, and HBase itself goes on without.
  login_section Server zookeeper "zookeeper/${HBASE_SERVER_PRINCIPAL#*/}"
  if [[ $HBASE_VERSION == 2.2 ]]; then
    # This gateway serves outside its own login.
    java_flags+=(-Djavax.security.auth.useSubjectCredsOnly=false)
    login_section com.sun.security.jgss.accept thrift "$HBASE_THRIFT_PRINCIPAL"
  fi
  # Hadoop decides from its own file whether logins happen at all. Its rule finds no user for principals "unmapped...".
  # Older gateways act in the name of their clients.
  cat >"$HBASE_STATE/conf/core-site.xml" <<'END'
<configuration>
<property><name>hadoop.security.authentication</name><value>kerberos</value></property>
<property><name>hadoop.security.auth_to_local</name><value>RULE:[1:$1](unmapped.*)s/.*/not@simple/ DEFAULT</value></property>
<property><name>hadoop.proxyuser.thrift.hosts</name><value>*</value></property>
<property><name>hadoop.proxyuser.thrift.users</name><value>*</value></property>
<property><name>hadoop.proxyuser.HTTP.hosts</name><value>*</value></property>
<property><name>hadoop.proxyuser.HTTP.users</name><value>*</value></property>
</configuration>
END
  # The client entries are for hbase-tool, which acts as the server's principal and so as a superuser.
  settings=(hbase.security.authentication=kerberos
    hbase.{master,regionserver,client}.keytab.file="$dir/hbase.keytab"
    hbase.{master.kerberos,regionserver.kerberos,client.keytab}.principal="$HBASE_SERVER_PRINCIPAL"
    hbase.thrift.keytab.file="$dir/thrift.keytab" hbase.thrift.kerberos.principal="$HBASE_THRIFT_PRINCIPAL"
    "${settings[@]}")
}
