package rest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/ferro-launch/ferro/protocol"
	"github.com/ferro-launch/ferro/protocol/spark"
)

const request = "\uFEFF" + `{"action": "CreateSubmissionRequest", "appResource": "a.jar", "mainClass": "A", "appArgs": ["--x", 2], "more": 1,
	"environmentVariables": {"A": true, "SPARK_LOCAL_IP": "10.0.0.1"},
	"sparkProperties": {"spark.master": "mine", "spark.driver.cores": 2, "spark.authenticate.secret": "s", "spark.ferro.driverEnv.B": "b"}}`

func TestARequestBecomesAJob(t *testing.T) {
	job, unknown, err := parseCreate([]byte(request))
	const want = "[--class A a.jar --x 2] map[A:true B:b] map[spark.driver.cores:2] 2 [more] <nil>"
	if got := fmt.Sprint(job.GetArguments(), job.GetEnvironment(), job.GetSettings(), job.GetNeeds().GetDriver().GetCores(), unknown, err); got != want {
		t.Errorf("got %s", got)
	}
	for want, change := range map[string][2]string{
		"the action is": {"CreateSub", "Sub"}, "names no application": {"a.jar", ""}, "spark.driver.cores": {`cores": 2`, `cores": 0`},
		"send the JSON": {`"--x"`, "{}"},
	} {
		if _, _, err := parseCreate([]byte(strings.Replace(request, change[0], change[1], 1))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// FuzzREST reads any bytes as a request, and writes them back as a job's last words.
func FuzzREST(f *testing.F) {
	f.Add([]byte(request))
	f.Add([]byte("\"driverState\" : \"FINISHED\",\n\\driverState"))
	f.Fuzz(func(t *testing.T, body []byte) {
		if job, _, err := parseCreate(body); err == nil {
			if _, err := proto.Marshal(job); err != nil {
				t.Errorf("the job cannot be stored: %v", err)
			}
		}
		words := strings.ToValidUTF8(string(body), "")
		text := protocol.StatusReply("id", &protocol.Status{Submissions: []*protocol.Submission{{State: protocol.Submission_FAILED, Reason: words}}}).String()
		var read spark.Reply
		states := slices.DeleteFunc(strings.Split(text, "\n"), func(line string) bool { return !strings.Contains(line, "driverState") })
		if err := json.Unmarshal([]byte(text), &read); err != nil || read.Text() != words || !slices.Equal(states, []string{`  "driverState" : "FAILED",`}) {
			t.Errorf("%v: %s", err, text)
		}
	})
}
