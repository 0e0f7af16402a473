package conf

import (
	"cmp"
	"errors"
	"net"
	"strconv"
	"strings"

	"github.com/ferro-launch/ferro/internal/lazy"
)

// A MasterKind says what runs an application's executors.
type MasterKind int

// The kinds of master.
const (
	Local        MasterKind = iota // the driver itself
	LocalCluster                   // a master and workers inside submit
	Standalone                     // a running master, Ferro's or Apache's
	External                       // one of Spark's own back ends: YARN, Kubernetes or Mesos
)

// A MasterURL is a parsed value of spark.master.
type MasterURL struct {
	Kind      MasterKind
	Addresses []string // Standalone: each master's host:port
	Workers   int      // LocalCluster: how many workers
	Cores     int      // LocalCluster: each worker's cores. Local: the threads, or 0 for one a core
	Failures  int      // Local: how often a task may fail
	Memory    Size     // LocalCluster: each worker's memory
}

// maxLocalWorkers is far more than one machine can give executors to.
const maxLocalWorkers = 1000

var (
	localForm        = lazy.Regexp(`^local(?:\[(\*|0*[1-9]\d{0,8})(?:\s*,\s*(\d{1,9}))?\])?$`)
	localClusterForm = lazy.Regexp(`^local-cluster\[\s*(\d{1,9})\s*,\s*(\d{1,9})\s*,\s*(\d{1,9})\s*\]$`)
)

// ParseMasterURL reads any master that Spark accepts.
func ParseMasterURL(text string) (MasterURL, error) {
	switch {
	case localForm().MatchString(text):
		match := localForm().FindStringSubmatch(text)
		cores, _ := strconv.Atoi(cmp.Or(match[1], "1"))
		failures, _ := strconv.Atoi(match[2])
		return MasterURL{Kind: Local, Cores: cores, Failures: max(failures, 1)}, nil
	case strings.HasPrefix(text, "local-cluster"):
		return parseLocalCluster(text)
	case strings.HasPrefix(text, "spark://"):
		return parseStandalone(text)
	case text == "yarn", strings.HasPrefix(text, "k8s://"), strings.HasPrefix(text, "mesos://"):
		return MasterURL{Kind: External}, nil
	}
	return MasterURL{}, errors.New("a master is local, local[N], local[*], local-cluster[workers,cores,MiB], spark://host:port, yarn or k8s://host:port")
}

func parseLocalCluster(text string) (MasterURL, error) {
	var n [3]int
	if match := localClusterForm().FindStringSubmatch(text); match != nil {
		for i := range n {
			n[i], _ = strconv.Atoi(match[i+1])
		}
	}
	if min(n[0], n[1], n[2]) < 1 || n[0] > maxLocalWorkers {
		return MasterURL{}, errors.New("write local-cluster[workers,cores,MiB] with numbers above 0 and at most 1000 workers, such as local-cluster[2,1,1024]")
	}
	return MasterURL{Kind: LocalCluster, Workers: n[0], Cores: n[1], Memory: Size(n[2]) * MiB}, nil
}

func parseStandalone(text string) (MasterURL, error) {
	url := MasterURL{Kind: Standalone}
	for address := range strings.SplitSeq(strings.TrimPrefix(text, "spark://"), ",") {
		host, number, err := net.SplitHostPort(address)
		if n, _ := port.parse(number); err != nil || n == 0 || host == "" || strings.ContainsAny(host, " /@") {
			return MasterURL{}, errors.New("write spark://host:port, or spark://host1:port1,host2:port2 for several masters")
		}
		url.Addresses = append(url.Addresses, address)
	}
	return url, nil
}

// StandaloneURL writes the spark:// URL of the masters at addresses.
func StandaloneURL(addresses ...string) string { return "spark://" + strings.Join(addresses, ",") }
