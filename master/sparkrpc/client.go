package sparkrpc

import (
	"context"
	"errors"
	"strings"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/master/hub"
	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/spark"
)

// A request is what a client of cluster mode asks. It asks one thing at a time.
type request struct {
	id      int64
	message any
}

// serveClient hands a request to the speaker, which may have to probe the client before it can answer.
func (c *conn) serveClient(envelope spark.Envelope, r request) error {
	if c.peer == nil {
		c.requests = make(chan request, 4)
		c.speak(envelope, "", func(p *peer) {
			p.identifyClient()
			client := &client{peer: p}
			for r := range c.requests {
				c.write(spark.Frame{Kind: spark.Response, ID: r.id, Body: client.answer(r.message)})
			}
		})
	}
	select {
	case c.requests <- r:
		return nil
	default:
		return errors.New("it asks about submissions out of turn")
	}
}

type client struct {
	*peer
	waits bool // for the end of what it has submitted
}

// answer asks only this master, since the client asks them all.
func (c *client) answer(message any) []byte {
	ctx, h, access, w := context.Background(), c.conn.door.Hub, c.conn.access, c.writer()
	switch m := message.(type) {
	case spark.SubmitDriver:
		job, err := protocol.ApacheJob(m.Jar, m.Class, m.Arguments, m.Settings)
		var status *protocol.Status
		if err == nil {
			c.waits, job.Needs.SparkVersion = strings.EqualFold(strings.TrimSpace(m.Settings[conf.Wait.Key]), "true"), c.release()
			if status, err = hub.Ask[*protocol.Status](ctx, h, access, &protocol.Submit{Job: job}); err == nil {
				return w.SubmitDriverResponse(c.master, protocol.CreateReply(status.Submissions[0].Id))
			}
		}
		return w.SubmitDriverResponse(c.master, refusal("", err))
	case spark.KillDriver:
		accepted, err := hub.Ask[*protocol.KillAccepted](ctx, h, access, &protocol.Kill{Id: m.ID})
		if err != nil {
			return w.KillDriverResponse(c.master, refusal(m.ID, err))
		}
		return w.KillDriverResponse(c.master, protocol.KillReply(m.ID, accepted))
	default:
		id := m.(spark.DriverStatus).ID
		status, _ := hub.Insist[*protocol.Status](ctx, h, access, &protocol.GetStatus{Id: id})
		reply, failure := protocol.StatusReply(id, status), ""
		// A client that waits exits with 0 in any final state, unless it is given an exception.
		if c.waits && reply.Succeeded() && status.Submissions[0].GetExitCode() != 0 {
			failure = status.Submissions[0].Reason
		}
		return w.DriverStatusResponse(reply, failure)
	}
}

func refusal(id string, err error) spark.Reply {
	text := "Ferro: " + err.Error()
	if refusal, _ := errors.AsType[*protocol.Refusal](err); refusal.GetRetry() {
		text = spark.NotAlive + ": " + err.Error()
	}
	return spark.Reply{SubmissionID: id, Message: &text}
}

// identifyClient learns what a client's requests do not show: its Scala, and its minor release.
func (p *peer) identifyClient() {
	known := p.agreeing()
	if _, seen := p.uids[spark.SingletonProxyClass]; !seen && known == nil {
		p.probe(spark.UIDs{spark.SingletonProxyClass: 0}) // Only Scala 2.13 has it, and so corrects this.
		if p.uids[spark.SingletonProxyClass] == 0 {
			delete(p.uids, spark.SingletonProxyClass)
		}
	} else if uid, has := known.GetUids()[spark.SingletonProxyClass]; has {
		p.uids[spark.SingletonProxyClass] = uid
	}
	p.probe(spark.UIDs{spark.RefClass: known.GetUids()[spark.RefClass]})
}

// release returns as much of a client's version as is known.
func (p *peer) release() string {
	if known := p.agreeing(); known != nil {
		return known.Version
	} else if _, proxied := p.uids[spark.SingletonProxyClass]; !proxied {
		return "3"
	}
	return ""
}
