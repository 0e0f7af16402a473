package sparkrpc

import (
	"maps"
	"time"

	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/spark"
)

// probeTimeout is below the 60 s after which a driver gives up on registering.
const probeTimeout = 50 * time.Second

// A peer is the speaker's view of a JVM: how to address it, and what is known of its classes.
type peer struct {
	conn            *conn
	master, address spark.Address // both as the JVM names them
	endpoint        string
	uids            spark.UIDs // certain: from its messages and its answers to probes
	probes          int64
}

func (p *peer) tell(object []byte) { p.send(spark.OneWay, 0, p.endpoint, object) }

func (p *peer) send(kind spark.Kind, id int64, endpoint string, object []byte) {
	envelope := spark.Envelope{From: p.master, To: p.address, Endpoint: endpoint, Object: object}
	p.conn.write(spark.Frame{Kind: kind, ID: id, Body: envelope.Bytes()})
}

// writer returns a writer for this JVM. It borrows UIDs from any known release that agrees with what
// is certain. Failing that it asks the JVM, at the cost of an error in that JVM's log.
func (p *peer) writer() spark.Writer {
	return spark.Writer{UIDs: p.uids, Missing: func(class string) int64 {
		if uid, known := p.agreeing().GetUids()[class]; known {
			p.uids[class] = uid
		} else {
			p.probe(spark.UIDs{class: 0})
		}
		return p.uids[class]
	}}
}

// agreeing returns the newest known release that agrees with what is certain, or nil.
func (p *peer) agreeing() *protocol.Spark {
	for _, release := range p.conn.door.Hub.Sparks() {
		if p.uids.Agree(release.Uids) {
			return release
		}
	}
	return nil
}

// probe reports whether the JVM has these UIDs. If not, it learns the true one of some class.
func (p *peer) probe(classes spark.UIDs) bool {
	p.probes++
	// The JVM's first message was of the probe's own class, so that UID is certain.
	object := spark.Writer{UIDs: p.uids, Missing: func(string) int64 { return 0 }}.Probe(classes)
	p.send(spark.Request, p.probes, spark.VerifierEndpoint, object)
	select {
	case answer := <-p.conn.answers:
		if class, uid, ok := spark.ParseMismatch(string(answer.Body)); ok {
			p.uids[class] = uid
		} else if answer.Kind == spark.Response {
			maps.Copy(p.uids, classes)
			return true
		}
	case <-time.After(probeTimeout):
		p.conn.Close()
	}
	return false
}

// choose returns the first release whose executors can run this driver's tasks, or "".
func (p *peer) choose(releases []*protocol.Spark) string {
	for _, release := range releases {
		if uids := spark.UIDs(release.Uids); p.uids.Agree(uids) && p.probe(uids.TaskClasses()) {
			return release.Version
		}
	}
	return ""
}
