package main

import (
	"net/http"

	"github.com/ferro-launch/ferro/master"
	"github.com/ferro-launch/ferro/worker"
)

func masterPages(*master.Master) http.Handler { return http.NotFoundHandler() }
func workerPages(*worker.Worker) http.Handler { return http.NotFoundHandler() }
