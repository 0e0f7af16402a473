package backend

import (
	"cmp"
	"context"
	"os"
	"strings"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/protocol"
)

// An Address is where a driver listens, and whom it admits there.
type Address struct {
	Client protocol.Client
	// Bind is what it binds, and Host how executors and browsers reach that.
	Bind, Host string
}

// FindAddress takes the address that settings name, or else the one that leads to the master.
func FindAddress(ctx context.Context, c *conf.Conf) (Address, error) {
	masters := conf.MasterAddress.Get(c).Addresses
	client, err := protocol.NewClient(c, masters)
	toward := cmp.Or(protocol.AddressToward(ctx, masters), "127.0.0.1")
	a := Address{Client: client, Bind: cmp.Or(conf.DriverBindAddress.Get(c), conf.DriverHost.Get(c)), Host: conf.DriverHost.Get(c)}
	if len(masters) > 0 && a.Bind == "" {
		a.Bind, a.Host = os.Getenv("SPARK_LOCAL_IP"), os.Getenv("SPARK_LOCAL_HOSTNAME")
	}
	if a.Bind = cmp.Or(a.Bind, toward); a.Host == "" && a.Bind != "0.0.0.0" && a.Bind != "::" {
		a.Host = a.Bind
	}
	a.Host = strings.Trim(cmp.Or(a.Host, toward), "[]")
	return a, err
}
