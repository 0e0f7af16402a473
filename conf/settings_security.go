package conf

import (
	"errors"
	"fmt"
	"strings"
)

const everyRole = Submit | Master | Worker | GoDriver

// Settings of who may connect.
var (
	Secret = declare(text, Declaration{
		Key: "spark.authenticate.secret", Env: []string{"FERRO_SECRET", "_SPARK_AUTH_SECRET"}, Roles: everyRole,
		Doc: "The cluster secret, which admits other users and other machines.",
	})
	SecretFile = declare(text, Declaration{
		Key: "spark.authenticate.secret.file", Roles: everyRole,
		Doc: "A file that holds it.",
	})
	Authenticate = declare(boolean, Declaration{
		Key: "spark.authenticate", Roles: Submit,
		Doc: "Whether Spark's JVMs use that secret. Without it, they do whenever there is one.",
	})
	TrustedNetworks = declare(networks, Declaration{
		Key: "spark.ferro.trustedNetworks", Env: []string{"FERRO_TRUSTED_NETWORKS"}, Roles: everyRole,
		Doc: "Anyone in these may do anything, with no secret.",
	})
	MonitorNetworks = declare(networks, Declaration{
		Key: "spark.ferro.monitorNetworks", Roles: Master | Worker,
		Doc: "Anyone in these may read status and metrics, and kill by id, with no secret.",
	})
	CertChain = declare(text, Declaration{
		Key: "spark.ssl.rpc.certChain", Alias: "spark.ssl.certChain", Roles: Master | Worker,
		Doc: "A PEM file of the daemon's certificate, for HTTPS and for Spark's RPC over TLS.",
	})
	PrivateKey = declare(text, Declaration{
		Key: "spark.ssl.rpc.privateKey", Alias: "spark.ssl.privateKey", Roles: Master | Worker,
		Doc: "A PEM file of its key.",
	})
	KeyStore = declare(text, Declaration{
		Key: "spark.ssl.rpc.keyStore", Alias: "spark.ssl.keyStore", Roles: Master | Worker,
		Doc: "A PKCS12 or JKS file, in place of those two.",
	})
	KeyStorePassword = declare(text, Declaration{
		Key: "spark.ssl.rpc.keyStorePassword", Alias: "spark.ssl.keyStorePassword", Roles: Master | Worker,
		Doc: "Its password. A worker gives this and the next two to its executors.",
	})
	KeyPassword = declare(text, Declaration{
		Key: "spark.ssl.rpc.keyPassword", Alias: "spark.ssl.keyPassword", Roles: Master | Worker,
		Doc: "The password of the key in it, if that is another.",
	})
	TrustStorePassword = declare(text, Declaration{
		Key: "spark.ssl.rpc.trustStorePassword", Alias: "spark.ssl.trustStorePassword", Roles: Master | Worker,
		Doc: "The password of the trust store.",
	})
	TrustStore = declare(text, Declaration{
		Key: "spark.ssl.rpc.trustStore", Alias: "spark.ssl.trustStore", Roles: Master,
		Doc: "The certificates that a new leader accepts from the drivers that it calls, beside its own.",
	})
)

// ClusterSecret returns the secret from whichever source is stronger, or "" if there is none.
func (c *Conf) ClusterSecret() (string, error) {
	direct, _ := Secret.lookup(c)
	file, _ := SecretFile.lookup(c)
	if file.Text == "" || direct.Text != "" && direct.Layer >= file.Layer {
		return strings.TrimSpace(direct.Text), nil
	}
	text, err := readText(file.Text)
	if text = strings.TrimSpace(text); err == nil && (text == "" || strings.Contains(text, "\n") || checkUTF8(text) != nil) {
		err = errors.New(file.Text + " must hold the secret as one line of text: make one with `openssl rand -hex 32`")
	}
	if err != nil {
		return "", fmt.Errorf("%s (from %s): %w", SecretFile.Key, file.Origin, err)
	}
	return text, nil
}
