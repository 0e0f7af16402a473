package protocol

import (
	"fmt"
	"net"
	"strings"

	"github.com/ferro-launch/ferro/protocol/spark"
)

// RESTVersion is the release whose REST API a master serves, and names when no worker has Spark.
const RESTVersion = "4.1.2"

// StatusReply puts the status of a submission in the shape of Spark's REST API. A nil status is of an unknown id.
func StatusReply(id string, status *Status) spark.Reply {
	reply := spark.Reply{Action: spark.StatusResponse, ServerSparkVersion: RESTVersion, SubmissionID: id, Success: new(false)}
	if len(status.GetSubmissions()) == 0 {
		return reply
	}
	s := status.Submissions[0]
	reply.Success, reply.DriverState = new(true), s.State.String()
	placed := len(s.Attempts) > 0 && !s.Attempts[len(s.Attempts)-1].State.Final()
	if placed && len(status.Workers) > 0 {
		w := status.Workers[0]
		reply.WorkerID, reply.WorkerHostPort = w.Id, net.JoinHostPort(strings.Trim(w.Host, "[]"), fmt.Sprint(w.WebPort))
	}
	// Spark's client logs any message as an error, so a driver that is just starting has none.
	if starting := placed && s.State != Submission_RUNNING; s.Reason != "" && s.State != Submission_KILLED && !starting {
		reply.Message = &s.Reason
	}
	return reply
}

// KillReply puts the answer to a Kill in that shape. A nil answer is for an unknown id.
func KillReply(id string, answer *KillAccepted) spark.Reply {
	message := "Kill request for " + id + " submitted"
	if answer.GetCount() == 0 {
		message = "Driver " + id + " has already finished or does not exist"
	}
	return spark.Reply{Action: spark.KillResponse, ServerSparkVersion: RESTVersion, SubmissionID: id, Success: new(answer.GetCount() > 0), Message: &message}
}

// CreateReply says in that shape that a submission has been accepted.
func CreateReply(id string) spark.Reply {
	return spark.Reply{Action: spark.CreateResponse, ServerSparkVersion: RESTVersion, SubmissionID: id, Success: new(true), Message: new("Driver successfully submitted as " + id)}
}
