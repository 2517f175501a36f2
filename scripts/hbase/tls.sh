# The --tls part of with-hbase, which sources this file: an authority, and certificates from it for localhost.
# shellcheck shell=bash

make_certificates() (
  mkdir "$HBASE_STATE/tls"
  cd "$HBASE_STATE/tls" || exit
  new=(openssl req -x509 -newkey rsa:2048 -nodes -days 2)
  "${new[@]}" -subj /CN=authority -keyout ca.key -out ca.pem
  for name in server client; do
    "${new[@]}" -subj "/CN=$name" -keyout $name.key -out $name.pem -CA ca.pem -CAkey ca.key \
      -addext basicConstraints=CA:FALSE -addext subjectAltName=DNS:localhost
    openssl pkcs12 -export -name $name -inkey $name.key -in $name.pem -passout pass:throwaway -out $name.p12
    keytool -importkeystore -srckeystore $name.p12 -srcstorepass throwaway \
      -destkeystore $name.jks -deststoretype JKS -deststorepass throwaway
  done
  keytool -importcert -noprompt -file ca.pem -keystore ca.jks -storetype JKS -storepass throwaway
  keytool -importcert -noprompt -file ca.pem -keystore ca.p12 -storetype PKCS12 -storepass throwaway
) >"$HBASE_STATE/tls.log" 2>&1

# HBase 2.6 and later then take TLS beside plain connections, and ask for a client's certificate.
offer_tls() {
  local dir=$HBASE_STATE/tls
  make_certificates
  settings=(hbase.server.netty.tls.enabled=true hbase.rpc.tls.{keystore,truststore}.password=throwaway
    hbase.rpc.tls.keystore.location="$dir/server.jks" hbase.rpc.tls.truststore.location="$dir/ca.jks" "${settings[@]}")
}
