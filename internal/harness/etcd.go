package harness

import (
	"os/exec"
	"syscall"

	"github.com/ferro-launch/ferro/conf"
)

// StartEtcd starts the etcd on PATH, on free loopback ports, and returns its URL once it serves.
// Its limits are the default ones, unless flags change them.
func StartEtcd(t T, flags ...string) (url string) {
	t.Helper()
	program, err := exec.LookPath("etcd")
	if err != nil {
		t.Fatalf("%v: run the tests with bin/test, which installs it", err)
	}
	const anyPort = "http://127.0.0.1:0"
	etcd := Start(t, conf.Env{}, append([]string{
		program, "--data-dir=data", "--logger=zap", "--enable-grpc-gateway=false",
		"--listen-client-urls=" + anyPort, "--advertise-client-urls=" + anyPort,
		"--listen-peer-urls=" + anyPort, "--initial-advertise-peer-urls=" + anyPort, "--initial-cluster=default=" + anyPort,
	}, flags...)...)
	t.Cleanup(func() { etcd.Signal(syscall.SIGKILL) }) // On SIGTERM it would wait for its clients.
	return "http://" + etcd.Await(`serving client traffic.*"address":"(127\.0\.0\.1:\d+)"`)
}
