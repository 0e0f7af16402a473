package submit

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/launcher"
	"github.com/ferro-launch/ferro/launcher/option"
	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/spark"
	"github.com/ferro-launch/ferro/protocol/web"
)

const (
	pollInterval = 500 * time.Millisecond
	// An Apache master may be away for this long, as when another takes over, before its job's outcome is unknown.
	apacheOutage = 5 * time.Minute
)

var restClient = &http.Client{Timeout: time.Minute, Transport: &http.Transport{DialContext: (&net.Dialer{Timeout: protocol.HandshakeTimeout}).DialContext}}

var errOwnMaster = errors.New("a Ferro master answers there")

// call sends one request of Spark's REST API to an Apache master. With no body it asks for status.
func call(ctx context.Context, address, path string, body []byte) (reply spark.Reply, err error) {
	method := http.MethodPost
	if body == nil {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(ctx, method, "http://"+address+spark.RESTPath+path, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := restClient.Do(request)
	if err != nil {
		return reply, err
	}
	defer response.Body.Close()
	if response.Header.Get("Server") == web.Product {
		return reply, errOwnMaster
	} else if json.NewDecoder(io.LimitReader(response.Body, web.MaxBody)).Decode(&reply) != nil || reply.Action == "" {
		return reply, fmt.Errorf("http://%s answers %s, and not as Spark's REST API does", address, response.Status)
	}
	return reply, nil
}

// isApache tells a master that does not speak Ferro's protocol from one of Ferro's that died as it was called.
func isApache(ctx context.Context, addresses []string) bool {
	return slices.ContainsFunc(addresses, func(address string) bool {
		for range 2 { // The first try may meet the same death.
			if _, err := call(ctx, address, "status/none", nil); errors.Is(err, errOwnMaster) || errors.Is(err, syscall.ECONNREFUSED) {
				return false
			}
		}
		return true
	})
}

// An apacheCluster is asked through its REST API.
type apacheCluster struct {
	addresses []string
	version   string
	s         *launcher.Submission
	console   Console
}

// askApache is askMaster for an Apache master, whose API is at the port that the URL names, or else at its own.
func askApache(ctx context.Context, s *launcher.Submission, console Console) (int, error) {
	c, waits := &apacheCluster{s: s, console: console}, s.Waits() || console.handle != nil
	for _, address := range s.Master().Addresses {
		host, _, _ := net.SplitHostPort(address)
		for _, candidate := range []string{address, net.JoinHostPort(host, conf.RESTPort.Text(s.Conf))} {
			if reply, err := call(ctx, candidate, "status/none", nil); err == nil {
				c.addresses, c.version = append(c.addresses, candidate), reply.ServerSparkVersion
				break
			}
		}
	}
	switch {
	case s.Action == launcher.Submit && s.Kind != launcher.JAR:
		return 0, errors.New("an Apache master runs only JARs in cluster mode: use client mode, or a Ferro master")
	case s.Options.Has(option.SubmissionKey):
		return 0, errors.New("an Apache master does not remember --submission-key: leave it out, or use a Ferro master")
	case s.Timeout > 0 && !waits:
		return 0, errors.New("an Apache master keeps no --timeout: add --wait, so that submit does")
	case len(c.addresses) > 0:
		ctx, cancel := withTimeout(ctx, s.Timeout)
		defer cancel()
		return act(ctx, s, c, console)
	}
	noAPI := fmt.Errorf("%s is not a Ferro master, and has no REST API there or on port %s: start it with spark.master.rest.enabled=true, or set spark.master.rest.port",
		conf.MasterAddress.Text(s.Conf), conf.RESTPort.Text(s.Conf))
	var err error
	if s.Spark, s.Java, err = s.LoadRuntime(); err != nil || waits || s.Action != launcher.Submit {
		return 0, noAPI
	}
	return runHere(ctx, s, console) // Spark's own client can still submit, by RPC.
}

// ask tries each master until one that leads answers.
func (c *apacheCluster) ask(ctx context.Context, path string, body []byte) (reply spark.Reply, err error) {
	for _, address := range c.addresses {
		reply, err = call(ctx, address, path, body)
		if err == nil && reply.Action == spark.ErrorResponse {
			return reply, errors.New("the master refuses: " + strings.SplitN(reply.Text(), "\n", 2)[0])
		} else if err == nil && !strings.Contains(reply.Text(), spark.NotAlive) {
			return reply, nil
		} else if err != nil && path == "create" && !protocol.Unreachable(err) {
			return reply, fmt.Errorf("%w: the job may have been accepted, so look at the master's page before you submit it again", err)
		}
	}
	return reply, cmp.Or(err, errors.New("no master leads: try again when one does"))
}

func (c *apacheCluster) submit(ctx context.Context) (string, error) {
	job, _, err := c.s.Job(ctx, false, c.console.Say)
	if err != nil {
		return "", err
	} else if job.MainClass == "" {
		return "", errors.New("an Apache master needs the main class: name it with --class")
	}
	at := len(job.Arguments) - len(c.s.Options.AppArgs)
	request := spark.Create{
		Action: spark.CreateRequest, ClientSparkVersion: cmp.Or(job.Needs.SparkVersion, c.version), MainClass: job.MainClass,
		AppResource: job.Arguments[at-1], AppArgs: job.Arguments[at:], Environment: job.Environment, Properties: job.Settings,
	}
	maps.Copy(request.Properties, map[string]string{
		conf.AppName.Key: job.Name, conf.DeployMode.Key: "cluster", conf.MasterAddress.Key: conf.MasterAddress.Text(c.s.Conf),
		conf.Supervise.Key: fmt.Sprint(job.Supervise), conf.Jars.Key: strings.TrimPrefix(job.Settings[conf.Jars.Key]+","+request.AppResource, ","),
	})
	if conf.Authenticate.Get(c.s.Conf) { // That cluster's workers give a driver no settings.
		request.Properties[conf.Authenticate.Key], request.Properties[conf.Secret.Key] = "true", "from the worker"
	}
	body, err := json.Marshal(request)
	if err != nil {
		return "", err
	}
	reply, err := c.ask(context.WithoutCancel(ctx), "create", body)
	if err == nil && !reply.Succeeded() {
		err = errors.New("the master refuses: " + reply.Text())
	}
	return reply.SubmissionID, err
}

func (c *apacheCluster) status(ctx context.Context, id string) (spark.Reply, error) {
	return c.ask(ctx, "status/"+url.PathEscape(id), nil)
}

func (c *apacheCluster) kill(ctx context.Context, id string) (spark.Reply, error) {
	return c.ask(ctx, "kill/"+url.PathEscape(id), []byte{})
}

// follow polls. That API has the driver's state, but neither its exit code nor its output.
func (c *apacheCluster) follow(ctx context.Context, id string) (*protocol.LaunchEnded, error) {
	for told, answered := "", time.Now(); ; {
		reply, err := c.status(ctx, id)
		if err == nil && !reply.Succeeded() {
			return nil, errors.New("the master has forgotten it")
		} else if err == nil {
			answered = time.Now()
		} else if time.Since(answered) > apacheOutage {
			return nil, err
		}
		reason := strings.TrimSuffix(fmt.Sprintf("the driver is %s: %s", reply.DriverState, strings.Join(launcher.LastLines([]byte(reply.Text())), " ")), ": ")
		switch reply.DriverState {
		case "FINISHED":
			return &protocol.LaunchEnded{}, nil
		case "KILLED":
			return &protocol.LaunchEnded{ExitCode: 128 + int32(syscall.SIGTERM), Killed: true, Reason: reason}, nil
		case "FAILED", "ERROR":
			return &protocol.LaunchEnded{ExitCode: 1, Reason: reason + ": its log is on its worker's page"}, nil
		case told, "":
		default:
			told = reply.DriverState
			if c.console.Say("%s: %s", id, reason); told == "RUNNING" && c.console.handle != nil {
				c.console.handle.backend.Report(protocol.LaunchChanged_RUNNING, "")
			}
		}
		select {
		case <-time.After(pollInterval):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
