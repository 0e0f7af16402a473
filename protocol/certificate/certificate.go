// Package certificate reads the operator's TLS certificates, from the files that Spark's settings name.
package certificate

import (
	"bytes"
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/pavlo-v-chernykh/keystore-go/v4"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/ferro-launch/ferro/conf"
)

const jksMagic = "\xFE\xED\xFE\xED"

// Load returns the daemon's certificate, or nil if none is set.
func Load(c *conf.Conf) (*tls.Certificate, error) {
	if path := conf.KeyStore.Get(c); path != "" {
		password := conf.KeyStorePassword.Get(c)
		certificate, err := fromKeyStore(path, password, cmp.Or(conf.KeyPassword.Get(c), password))
		if err != nil {
			return nil, fmt.Errorf("cannot read the key store %s: %w: check it and spark.ssl.keyStorePassword", path, err)
		}
		return certificate, nil
	}
	if conf.CertChain.Get(c) == "" {
		return nil, nil
	}
	certificate, err := tls.LoadX509KeyPair(conf.CertChain.Get(c), conf.PrivateKey.Get(c))
	if err != nil {
		return nil, fmt.Errorf("cannot read the certificate: %w: check spark.ssl.certChain and spark.ssl.privateKey", err)
	}
	return &certificate, nil
}

func fromKeyStore(path, password, keyPassword string) (*tls.Certificate, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(data, []byte(jksMagic)) {
		key, leaf, chain, err := pkcs12.DecodeChain(data, password)
		if err != nil {
			return nil, err
		}
		certificate := &tls.Certificate{PrivateKey: key, Certificate: [][]byte{leaf.Raw}}
		for _, link := range chain {
			certificate.Certificate = append(certificate.Certificate, link.Raw)
		}
		return certificate, nil
	}
	store := keystore.New(keystore.WithOrderedAliases())
	if err := store.Load(bytes.NewReader(data), []byte(password)); err != nil {
		return nil, err
	}
	for _, alias := range store.Aliases() {
		if entry, err := store.GetPrivateKeyEntry(alias, []byte(keyPassword)); err == nil {
			certificate := &tls.Certificate{}
			for _, link := range entry.CertificateChain {
				certificate.Certificate = append(certificate.Certificate, link.Content)
			}
			certificate.PrivateKey, err = x509.ParsePKCS8PrivateKey(entry.PrivateKey)
			return certificate, err
		}
	}
	return nil, errors.New("it has no key that opens with this password")
}

// ForCalling returns the TLS with which a daemon calls a JVM. As Spark does, it checks that JVM's certificate against
// the trust store, and not its name. own, which may be nil, is trusted too.
func ForCalling(c *conf.Conf, own *tls.Certificate) (*tls.Config, error) {
	var trusted [][]byte
	config, roots := &tls.Config{InsecureSkipVerify: true}, x509.NewCertPool()
	if path := conf.TrustStore.Get(c); path != "" {
		var err error
		if trusted, err = fromTrustStore(path, conf.TrustStorePassword.Get(c)); err != nil && path != conf.KeyStore.Get(c) {
			return nil, fmt.Errorf("cannot read the trust store %s: %w: check it and spark.ssl.trustStorePassword", path, err)
		}
	}
	if own != nil {
		trusted, config.Certificates = append(trusted, own.Certificate...), []tls.Certificate{*own}
	}
	for _, raw := range trusted {
		if root, err := x509.ParseCertificate(raw); err == nil {
			roots.AddCert(root)
		}
	}
	config.VerifyConnection = func(state tls.ConnectionState) error {
		options := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
		for _, link := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(link)
		}
		_, err := state.PeerCertificates[0].Verify(options)
		return err
	}
	return config, nil
}

func fromTrustStore(path, password string) (trusted [][]byte, err error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if !bytes.HasPrefix(data, []byte(jksMagic)) {
		roots, err := pkcs12.DecodeTrustStore(data, password)
		for _, root := range roots {
			trusted = append(trusted, root.Raw)
		}
		return trusted, err
	}
	store := keystore.New()
	err = store.Load(bytes.NewReader(data), []byte(password))
	for _, alias := range store.Aliases() {
		if entry, err := store.GetTrustedCertificateEntry(alias); err == nil {
			trusted = append(trusted, entry.Certificate.Content)
		}
	}
	return trusted, err
}
