package protocol

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
)

// Resolve returns the address that stands for a host.
func Resolve(ctx context.Context, host string) (netip.Addr, error) {
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", strings.Trim(host, "[]"))
	if err != nil {
		return netip.Addr{}, fmt.Errorf("the host %q does not resolve: give an address, such as 127.0.0.1", host)
	}
	for i, address := range addresses {
		addresses[i] = address.Unmap()
	}
	return slices.MinFunc(addresses, netip.Addr.Compare), nil // IPv4 first, as Java chooses.
}

// AddressToward returns the address of this machine that leads to the masters. It is 127.0.0.1 only if they are
// all on loopback, and "" if there is no way to any other.
func AddressToward(ctx context.Context, masters []string) string {
	toward := "127.0.0.1"
	for _, address := range masters {
		// Connecting a UDP socket sends nothing. It only asks the kernel for a route.
		conn, err := (&net.Dialer{}).DialContext(ctx, "udp", address)
		if err != nil {
			toward = ""
			continue
		}
		conn.Close()
		if ip := conn.LocalAddr().(*net.UDPAddr).IP; !ip.IsLoopback() {
			return ip.String()
		}
	}
	return toward
}

// Port returns the port that a listener has.
func Port(listener net.Listener) int { return int(endpoint(listener.Addr()).Port()) }

// PublicHost returns the host by which others reach a listener: its address, or if it has them all the machine's name.
func PublicHost(listener net.Listener) string {
	ip := endpoint(listener.Addr()).Addr()
	if name, err := os.Hostname(); err == nil && ip.IsUnspecified() {
		return name
	}
	return ip.String()
}
