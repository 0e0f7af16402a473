package spark

import (
	"encoding/json"
	"fmt"
	"strings"
)

// RESTPath starts every path of Spark's REST API.
const RESTPath = "/v1/submissions/"

// The actions that name the API's bodies.
const (
	CreateRequest   = "CreateSubmissionRequest"
	CreateResponse  = "CreateSubmissionResponse"
	StatusResponse  = "SubmissionStatusResponse"
	KillResponse    = "KillSubmissionResponse"
	KillAllResponse = "KillAllSubmissionResponse"
	ClearResponse   = "ClearResponse"
	ReadyzResponse  = "ReadyzResponse"
	ErrorResponse   = "ErrorResponse"
)

// NotAlive starts the message of a master that does not lead. Spark's clients then try the next.
const NotAlive = "Current state is not alive"

// A Create is the body of a request to create a submission.
type Create struct {
	Action             string            `json:"action"`
	AppArgs            []string          `json:"appArgs"`
	AppResource        string            `json:"appResource"`
	ClientSparkVersion string            `json:"clientSparkVersion"`
	Environment        map[string]string `json:"environmentVariables"`
	MainClass          string            `json:"mainClass"`
	Properties         map[string]string `json:"sparkProperties"`
}

// A Reply is the body of any response.
type Reply struct {
	Action                 string   `json:"action"`
	DriverState            string   `json:"driverState,omitempty"`
	HighestProtocolVersion string   `json:"highestProtocolVersion,omitempty"`
	Message                *string  `json:"message,omitempty"`
	ServerSparkVersion     string   `json:"serverSparkVersion"`
	SubmissionID           string   `json:"submissionId,omitempty"`
	Success                *bool    `json:"success,omitempty"`
	UnknownFields          []string `json:"unknownFields,omitempty"`
	WorkerHostPort         string   `json:"workerHostPort,omitempty"`
	WorkerID               string   `json:"workerId,omitempty"`
}

// Succeeded reports whether the request did what it asked.
func (r Reply) Succeeded() bool { return r.Success != nil && *r.Success }

// Text returns the message, or "".
func (r Reply) Text() string {
	if r.Message == nil {
		return ""
	}
	return *r.Message
}

// String lays the reply out as Spark does, for tools that read it as text: one field a line, in this order, with a
// space on each side of the colon. Airflow takes any line that has "driverState" for that field, so no value does.
func (r Reply) String() string {
	var encoded strings.Builder
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(r) // It holds only text.
	decoder := json.NewDecoder(strings.NewReader(encoded.String()))
	_, _ = decoder.Token()
	var lines []string
	for decoder.More() {
		name, _ := decoder.Token()
		var raw json.RawMessage
		_ = decoder.Decode(&raw)
		value := strings.ReplaceAll(string(raw), "driverState", `driver\u0053tate`)
		if items, isList := strings.CutPrefix(value, "["); isList {
			value = "[ " + strings.ReplaceAll(strings.TrimSuffix(items, "]"), `","`, `", "`) + " ]"
		}
		lines = append(lines, fmt.Sprintf("  %q : %s", name, value))
	}
	return "{\n" + strings.Join(lines, ",\n") + "\n}"
}
