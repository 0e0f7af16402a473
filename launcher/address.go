package launcher

import (
	"cmp"
	"context"
	"net"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/protocol"
)

// lookupTimeout bounds the name lookups before a launch. Past it, Spark is left to try for itself.
const lookupTimeout = 2 * time.Second

// masterFor returns the master's URL as the driver must get it.
func (s *Submission) masterFor(ctx context.Context, launch Launch) string {
	if launch.Master != "" {
		return conf.StandaloneURL(launch.Master)
	}
	addresses := slices.Clone(s.Master().Addresses)
	if len(addresses) == 0 {
		return conf.MasterAddress.Text(s.Conf)
	}
	for i, address := range addresses {
		// Java's URIs allow no underscore in a host, though container names often have one.
		if host, port, _ := net.SplitHostPort(address); strings.Contains(host, "_") {
			addresses[i] = net.JoinHostPort(cmp.Or(lookup(ctx, host), host), port)
		}
	}
	return conf.StandaloneURL(addresses...)
}

// addressEnv returns the variables that put the driver on a safe and usable address. Spark's own
// choice is the machine's name, which opens a local job's ports to the network, and fails if the name
// does not resolve or has an underscore.
func (s *Submission) addressEnv(ctx context.Context) conf.Env {
	bind := cmp.Or(conf.DriverBindAddress.Get(s.Conf), s.Env["SPARK_LOCAL_IP"])
	advertised := cmp.Or(conf.DriverHost.Get(s.Conf), s.Env["SPARK_LOCAL_HOSTNAME"])
	if chosen := cmp.Or(bind, advertised); chosen != "" {
		// Spark's web page binds every address unless SPARK_LOCAL_IP says otherwise.
		if ip := loopback(ctx, chosen); ip != "" && s.Env["SPARK_LOCAL_IP"] == "" {
			return conf.Env{"SPARK_LOCAL_IP": ip}
		}
		return nil
	}
	var ip string
	switch master := s.Master(); master.Kind {
	case conf.Local, conf.LocalCluster:
		ip = "127.0.0.1"
	case conf.Standalone:
		ip = addressToward(ctx, master.Addresses)
	}
	if ip == "" {
		return nil
	}
	return conf.Env{"SPARK_LOCAL_IP": ip, "SPARK_LOCAL_HOSTNAME": ip}
}

// addressToward returns this machine's address for a driver of these masters, or "" if Spark's own choice will do:
// a name that stands for that same address.
func addressToward(ctx context.Context, masters []string) string {
	routing, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	ip := protocol.AddressToward(routing, masters)
	if name, err := os.Hostname(); err == nil && ip != "127.0.0.1" && !strings.Contains(name, "_") && lookup(ctx, name) == ip {
		return ""
	}
	return ip
}

// loopback returns the address of host if that is loopback, and otherwise "".
func loopback(ctx context.Context, host string) string {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	if ip, err := protocol.Resolve(ctx, host); err == nil && ip.IsLoopback() {
		return ip.String()
	}
	return ""
}

// lookup returns an address of host, or "".
func lookup(ctx context.Context, host string) string {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	addresses, _ := net.DefaultResolver.LookupHost(ctx, host)
	return cmp.Or(addresses...)
}
