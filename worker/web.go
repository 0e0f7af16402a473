package worker

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"strings"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/certificate"
	"github.com/ferro-launch/ferro/protocol/web"
)

type webPort struct {
	listener    net.Listener
	certificate *tls.Certificate
}

func (w *Worker) listen(ctx context.Context) (port *webPort, err error) {
	port = &webPort{}
	if port.certificate, err = certificate.Load(w.Site.Conf); err != nil {
		return nil, err
	}
	// As in Spark, several workers on one machine take the ports that follow.
	port.listener, err = w.client.ListenNear(ctx, w.bindHost, conf.WorkerWebPort.Get(w.Site.Conf))
	return port, err
}

func (w *Worker) publicHost() string {
	return strings.Trim(cmp.Or(conf.PublicHost.Get(w.Site.Conf), w.host), "[]")
}

// WebURL returns where its pages are, or "".
func (w *Worker) WebURL() string {
	if w.web == nil {
		return ""
	}
	return "http://" + net.JoinHostPort(w.publicHost(), fmt.Sprint(protocol.Port(w.web.listener)))
}

func (w *Worker) serveWeb(ctx context.Context) {
	server := web.Server{Guard: w.client.Guard, Handler: w.Pages(w), Names: []string{w.publicHost(), w.host}}
	server.Serve(ctx, w.web.listener, w.web.certificate)
}

// A Status is what a worker offers and runs.
type Status struct {
	*protocol.RegisterWorker
	Registered bool
}

type query struct{ answer chan Status }

// Status may be called only by the worker's pages.
func (w *Worker) Status() Status {
	q := query{make(chan Status, 1)}
	select {
	case w.events <- q:
		return <-q.answer
	case <-w.lifetime.Done():
		return Status{RegisterWorker: &protocol.RegisterWorker{Id: w.id}}
	}
}
