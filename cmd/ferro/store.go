package main

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/rs/zerolog"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/master/store"
	"github.com/ferro-launch/ferro/master/store/bolt"
	"github.com/ferro-launch/ferro/master/store/etcd"
)

// storeOpener chooses the master's store. Only this program links them, so users' programs stay small.
func storeOpener(c *conf.Conf, log zerolog.Logger) func(folder, address string) (store.Store, error) {
	return func(folder, address string) (store.Store, error) {
		endpoints := conf.List(conf.Etcd.Get(c))
		if len(endpoints) == 0 {
			return bolt.Open(folder)
		} else if conf.ArtifactDir.Get(c) == "" {
			return nil, errors.New("uploads would be lost with the leader: give every master the same shared folder as --artifact-dir")
		}
		config, err := etcdTLS(c)
		if err != nil {
			return nil, err
		}
		return etcd.Open(endpoints, conf.EtcdPrefix.Get(c), address, config, log)
	}
}

func etcdTLS(c *conf.Conf) (*tls.Config, error) {
	config := &tls.Config{}
	if path := conf.EtcdCA.Get(c); path != "" {
		pem, _ := os.ReadFile(path)
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, c.Invalid(conf.EtcdCA.Key, errors.New("give a readable PEM file of certificates"))
		}
	}
	if path := conf.EtcdCertificate.Get(c); path != "" {
		certificate, err := tls.LoadX509KeyPair(path, path)
		if err != nil {
			return nil, c.Invalid(conf.EtcdCertificate.Key, fmt.Errorf("%w: give one PEM file with the certificate and its key", err))
		}
		config.Certificates = []tls.Certificate{certificate}
	}
	return config, nil
}
