// Package rest is the master's front door for Spark's REST API, whose replies it gives in Spark's exact shape.
package rest

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/ferro-launch/ferro/internal/lazy"
	"github.com/ferro-launch/ferro/master/hub"
	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/spark"
	"github.com/ferro-launch/ferro/protocol/web"
)

// statusUnknownVersion is Spark's own code.
const statusUnknownVersion = 468

var versioned = lazy.Regexp(`^/v\d+(/|$)`)

// Owns reports whether a request is for this API, of any version.
func Owns(r *http.Request) bool { return versioned().MatchString(r.URL.Path) }

// A Door serves the API.
type Door struct{ Hub *hub.Hub }

func route(r *http.Request) (action, id string) {
	rest, _ := strings.CutPrefix(r.URL.Path, spark.RESTPath)
	parts := append(strings.Split(rest, "/"), "")
	return parts[0], parts[1]
}

func (d Door) write(w http.ResponseWriter, status int, reply spark.Reply) {
	if reply.ServerSparkVersion = protocol.RESTVersion; status != http.StatusUnauthorized && status != http.StatusForbidden {
		if sparks := d.Hub.Sparks(); len(sparks) > 0 {
			reply.ServerSparkVersion = sparks[0].Version
		}
	}
	w.Header().Set("Content-Type", "application/json;charset=utf-8")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, reply.String()) // It fails only when the client has gone.
}

// Refuse answers a request for this API with an error, and reports whether it was one. The reply names the
// submission, without which Airflow would poll for ever.
func (d Door) Refuse(w http.ResponseWriter, r *http.Request, status int, err error) bool {
	if Owns(r) {
		_, id := route(r)
		d.write(w, status, spark.Reply{Action: spark.ErrorResponse, Message: new(err.Error()), SubmissionID: id})
	}
	return Owns(r)
}

var methods = map[string]string{
	"create": http.MethodPost, "kill": http.MethodPost, "killall": http.MethodPost, "clear": http.MethodPost,
	"status": http.MethodGet, "readyz": http.MethodGet,
}

func (d Door) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	const where = " Please submit requests through http://[host]:[port]/v1/submissions/..."
	action, id := route(r)
	switch version := strings.Split(r.URL.Path, "/")[1]; {
	case version != "v1":
		d.write(w, statusUnknownVersion, spark.Reply{
			Action: spark.ErrorResponse, HighestProtocolVersion: "v1", Message: new("Unknown protocol version '" + version + "'." + where),
		})
	case methods[action] == "":
		d.write(w, http.StatusBadRequest, spark.Reply{
			Action: spark.ErrorResponse, Message: new("Missing an action: please specify one of /create, /kill, /killall, /clear, /status, or /readyz." + where),
		})
	case methods[action] != r.Method:
		d.Refuse(w, r, http.StatusMethodNotAllowed, fmt.Errorf("%s takes %s, and this is %s", action, methods[action], r.Method))
	case id == "" && (action == "kill" || action == "status"):
		d.Refuse(w, r, http.StatusBadRequest, fmt.Errorf("the request names no submission: add /ID after /%s", action))
	default:
		d.act(w, r, action, id)
	}
}

func (d Door) act(w http.ResponseWriter, r *http.Request, action, id string) {
	access := web.Access(r)
	if err := access.NeedFull(); err != nil && !slices.Contains([]string{"status", "kill", "readyz"}, action) {
		d.Refuse(w, r, http.StatusForbidden, err)
		return
	}
	var reply spark.Reply
	var err error
	switch action {
	case "create":
		d.create(w, r)
		return
	case "status":
		var status *protocol.Status
		status, err = hub.Insist[*protocol.Status](r.Context(), d.Hub, access, &protocol.GetStatus{Id: id})
		reply = protocol.StatusReply(id, status)
	case "kill":
		var answer *protocol.KillAccepted
		answer, err = hub.Insist[*protocol.KillAccepted](r.Context(), d.Hub, access, &protocol.Kill{Id: id})
		reply = protocol.KillReply(id, answer)
	case "killall":
		_, err = hub.Insist[*protocol.KillAccepted](r.Context(), d.Hub, access, &protocol.Kill{All: true})
		reply = spark.Reply{Action: spark.KillAllResponse, Success: new(true), Message: new("Kill request for all drivers submitted")}
	case "clear":
		_, err = hub.Insist[*protocol.Ack](r.Context(), d.Hub, access, &protocol.ClearHistory{})
		reply = spark.Reply{Action: spark.ClearResponse, Success: new(true), Message: new("")}
	case "readyz":
		err = d.Hub.Leading()
		reply = spark.Reply{Action: spark.ReadyzResponse, Success: new(true), Message: new("")}
	}
	d.answer(w, reply, err)
}

// answer sends a reply, unless there was no leader to ask. That answer names no submission, so Airflow asks again.
func (d Door) answer(w http.ResponseWriter, reply spark.Reply, err error) {
	if protocol.Temporary(err) {
		d.write(w, http.StatusServiceUnavailable, spark.Reply{Action: spark.ErrorResponse, Message: new(spark.NotAlive + ": " + err.Error())})
	} else {
		d.write(w, http.StatusOK, reply)
	}
}

func (d Door) create(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		d.Refuse(w, r, http.StatusRequestEntityTooLarge, fmt.Errorf("the request is over the limit of %d bytes: move long arguments or settings to a file", web.MaxBody))
		return
	}
	job, unknown, parseError := parseCreate(body)
	if err = cmp.Or(err, parseError); err != nil {
		d.Refuse(w, r, http.StatusBadRequest, fmt.Errorf("Malformed request: %w", err)) //nolint:staticcheck // These are Spark's words.
		return
	}
	request := &protocol.Submit{Key: cmp.Or(r.Header.Get("Idempotency-Key"), rand.Text()), Job: job}
	status, err := hub.Insist[*protocol.Status](r.Context(), d.Hub, protocol.Full, request)
	if err != nil {
		d.answer(w, spark.Reply{Action: spark.CreateResponse, Success: new(false), Message: new(err.Error())}, err)
		return
	}
	reply := protocol.CreateReply(status.Submissions[0].Id)
	reply.UnknownFields = unknown
	d.write(w, http.StatusOK, reply)
}

// parseCreate returns the job in a request, and the names of any fields that the API does not have.
func parseCreate(body []byte) (job *protocol.Job, unknown []string, err error) {
	// Spark reads numbers and booleans as their text.
	var request struct {
		spark.Create
		AppArgs     []scalar          `json:"appArgs"`
		Environment map[string]scalar `json:"environmentVariables"`
		Properties  map[string]scalar `json:"sparkProperties"`
	}
	var fields map[string]json.RawMessage
	body = []byte(strings.TrimPrefix(string(body), "\uFEFF"))
	if err := cmp.Or(json.Unmarshal(body, &fields), json.Unmarshal(body, &request)); err != nil {
		return nil, nil, fmt.Errorf("%w: send the JSON of a %s", err, spark.CreateRequest)
	} else if request.Action != spark.CreateRequest {
		return nil, nil, fmt.Errorf("the action is %.100q: make it %s", request.Action, spark.CreateRequest)
	}
	var arguments []string
	for _, argument := range request.AppArgs {
		arguments = append(arguments, string(argument))
	}
	if job, err = protocol.ApacheJob(request.AppResource, request.MainClass, arguments, texts(request.Properties)); err != nil {
		return nil, nil, err
	}
	maps.Copy(job.Environment, texts(request.Environment))
	// Spark's client sends all its SPARK_ variables, and these are true only of its own machine.
	maps.DeleteFunc(job.Environment, func(name, _ string) bool {
		return slices.Contains([]string{"SPARK_LOCAL_IP", "SPARK_LOCAL_HOSTNAME", "SPARK_HOME", "SPARK_CONF_DIR", "SPARK_SCALA_VERSION"}, name)
	})
	job.User, job.Needs.SparkVersion = job.Environment["SPARK_USER"], request.ClientSparkVersion
	known := []string{"action", "appArgs", "appResource", "clientSparkVersion", "environmentVariables", "mainClass", "message", "sparkProperties"}
	return job, slices.DeleteFunc(slices.Sorted(maps.Keys(fields)), func(name string) bool { return slices.Contains(known, name) }), nil
}

// A scalar is a JSON string, number or boolean, as text.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if strings.ContainsRune(`"[{n`, rune(data[0])) {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = scalar(data)
	return nil
}

func texts(values map[string]scalar) map[string]string {
	plain := map[string]string{}
	for name, value := range values {
		plain[name] = string(value)
	}
	return plain
}
