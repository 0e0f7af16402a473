package main

import (
	"net/http"

	"github.com/ferro-launch/ferro/master"
	masterpages "github.com/ferro-launch/ferro/master/pages"
	"github.com/ferro-launch/ferro/worker"
	workerpages "github.com/ferro-launch/ferro/worker/pages"
)

// Only this program links the daemons' pages, and with them Prometheus, so users' programs stay small.

func masterPages(m *master.Master) http.Handler { return masterpages.New(m.Hub, m.Address(), m.Conf) }
func workerPages(w *worker.Worker) http.Handler { return workerpages.New(w.Status, w.Masters) }
