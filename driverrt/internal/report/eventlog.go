package report

import (
	"bufio"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"runtime"

	"github.com/klauspost/compress/zstd"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/driverrt/status"
	"github.com/ferro-launch/ferro/internal/version"
)

// An EventLog writes events in Spark's JSON format, for Apache's History Server.
type EventLog struct {
	path       string // once it is whole; until then it ends in ".inprogress"
	file       *os.File
	compressor *zstd.Encoder // nil for none
	out        *bufio.Writer
	err        error // the first
}

// EventLogDir returns the folder of event logs, which must exist.
func EventLogDir(c *conf.Conf) (string, error) {
	dir := conf.EventLogDir.Get(c)
	if uri, err := url.Parse(dir); err == nil && uri.Scheme == "file" {
		dir = uri.Path
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return "", fmt.Errorf("%s is %q, which is not a folder on this machine: create it, or name one that is", conf.EventLogDir.Key, dir)
	}
	return dir, nil
}

// CreateEventLog starts the log of an application in dir. It never replaces another, as one of the same id from
// another cluster.
func CreateEventLog(dir, appID string, compress bool) (*EventLog, error) {
	l := &EventLog{path: filepath.Join(dir, appID)}
	if compress {
		l.path += ".zstd"
	}
	if _, err := os.Lstat(l.path); err == nil {
		return nil, fmt.Errorf("the event log %s exists: run the job again, and give each cluster a %s of its own", l.path, conf.EventLogDir.Key)
	}
	var err error
	if l.file, err = os.OpenFile(l.path+".inprogress", os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o660); err != nil {
		return nil, fmt.Errorf("cannot write the event log: %w: check %s", err, conf.EventLogDir.Key)
	}
	var out io.Writer = l.file
	if compress {
		l.compressor, _ = zstd.NewWriter(out, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest)) // Only a bad option fails.
		out = l.compressor
	}
	l.out = bufio.NewWriter(out)
	return l, nil
}

// Close marks the log as whole, unless a write has failed.
func (l *EventLog) Close() error {
	err := cmp.Or(l.err, l.out.Flush())
	if l.compressor != nil {
		err = errors.Join(err, l.compressor.Close())
	}
	if err = errors.Join(err, l.file.Close()); err != nil {
		return fmt.Errorf("the event log is incomplete: %w", err)
	}
	return os.Rename(l.file.Name(), l.path)
}

type object = map[string]any

// write puts the event's name first, since the History Server picks lines by how they start.
func (l *EventLog) write(name string, fields object) {
	data, _ := json.Marshal(fields) // They are all plain.
	_, err := fmt.Fprintf(l.out, "{\"Event\":\"SparkListener%s\",%s\n", name, data[1:])
	l.err = cmp.Or(l.err, err)
}

// Listen is the log's [status.Listener].
func (l *EventLog) Listen(event status.Event) {
	switch e := event.(type) {
	case status.Application:
		l.application(e)
	case status.Executor:
		l.executor(e)
	case status.Job:
		l.job(e)
	case status.Stage:
		l.write(pick(e.Span, "StageSubmitted", "StageCompleted"), object{"Stage Info": stageInfo(e)})
	case status.Task:
		l.task(e)
		return
	}
	l.err = cmp.Or(l.err, l.out.Flush()) // The History Server shows an application while it runs.
	if l.compressor != nil {
		l.err = cmp.Or(l.err, l.compressor.Flush())
	}
}

func pick(span status.Span, running, ended string) string {
	if span.Running() {
		return running
	}
	return ended
}

func (l *EventLog) application(a status.Application) {
	if !a.Running() {
		l.write("ApplicationEnd", object{"Timestamp": a.End.UnixMilli()})
		return
	}
	l.write("LogStart", object{"Spark Version": "Ferro " + version.Ferro})
	l.write("EnvironmentUpdate", object{
		"Spark Properties": a.Settings, "JVM Information": object{"Java Version": runtime.Version()},
		"Hadoop Properties": object{}, "System Properties": object{}, "Classpath Entries": object{},
	})
	l.write("ApplicationStart", object{"App Name": a.Name, "App ID": a.ID, "Timestamp": a.Start.UnixMilli(), "User": a.User})
}

func (l *EventLog) executor(e status.Executor) {
	if e.Running() {
		l.write("ExecutorAdded", object{"Timestamp": e.Start.UnixMilli(), "Executor ID": e.ID,
			"Executor Info": object{"Host": e.Host, "Total Cores": e.Cores, "Log Urls": object{}}})
	} else {
		l.write("ExecutorRemoved", object{"Timestamp": e.End.UnixMilli(), "Executor ID": e.ID, "Removed Reason": e.Error})
	}
}

func (l *EventLog) job(j status.Job) {
	if !j.Running() {
		result := object{"Result": "JobSucceeded"}
		if j.Error != "" {
			result = object{"Result": "JobFailed", "Exception": object{"Message": j.Error, "Stack Trace": []any{}}}
		}
		l.write("JobEnd", object{"Job ID": j.ID, "Completion Time": j.End.UnixMilli(), "Job Result": result})
		return
	}
	var ids []int
	var infos []object
	for _, stage := range j.Stages {
		ids, infos = append(ids, stage.ID), append(infos, stageInfo(stage))
	}
	l.write("JobStart", object{"Job ID": j.ID, "Submission Time": j.Start.UnixMilli(), "Stage IDs": ids, "Stage Infos": infos})
}

func stageInfo(s status.Stage) object {
	info := object{
		"Stage ID": s.ID, "Stage Attempt ID": s.Attempt, "Stage Name": s.Name, "Number of Tasks": s.Tasks,
		"RDD Info": []any{}, "Parent IDs": []any{}, "Details": "", "Accumulables": []any{},
	}
	if !s.Start.IsZero() {
		info["Submission Time"] = s.Start.UnixMilli()
	}
	if !s.Running() {
		info["Completion Time"] = s.End.UnixMilli()
	}
	if s.Error != "" {
		info["Failure Reason"] = s.Error
	}
	return info
}

func (l *EventLog) task(t status.Task) {
	info := object{
		"Task ID": t.ID, "Index": t.Partition, "Attempt": t.Attempt, "Partition ID": t.Partition,
		"Launch Time": t.Start.UnixMilli(), "Finish Time": 0, "Getting Result Time": 0,
		"Executor ID": t.Executor, "Host": t.Host, "Locality": "ANY", "Speculative": false, "Failed": t.Error != "", "Killed": false,
	}
	fields := object{"Stage ID": t.Stage, "Stage Attempt ID": t.StageAttempt, "Task Info": info}
	if !t.Running() {
		info["Finish Time"] = t.End.UnixMilli()
		fields["Task Type"], fields["Task End Reason"] = "Task", object{"Reason": "Success"}
		if t.Error != "" {
			fields["Task End Reason"] = object{
				"Reason": "ExceptionFailure", "Class Name": "error", "Description": t.Error, "Stack Trace": []any{}, "Full Stack Trace": t.Error,
			}
		}
		fields["Task Metrics"] = object{
			"Executor Run Time": t.Duration().Milliseconds(), "Executor Deserialize Time": 0, "Result Size": 0, "JVM GC Time": 0,
			"Result Serialization Time": 0, "Memory Bytes Spilled": 0, "Disk Bytes Spilled": t.SpillBytes,
			"Input Metrics":         object{"Bytes Read": t.InputBytes},
			"Shuffle Write Metrics": object{"Shuffle Bytes Written": t.ShuffleWriteBytes, "Shuffle Write Time": 0},
			"Shuffle Read Metrics":  object{"Remote Bytes Read": t.ShuffleReadBytes, "Remote Blocks Fetched": 0, "Local Blocks Fetched": 0, "Fetch Wait Time": 0},
		}
	}
	l.write(pick(t.Span, "TaskStart", "TaskEnd"), fields)
}
