package spark

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/ferro-launch/ferro/protocol/spark/serial"
)

// The files in testdata are what stock Spark processes sent each other.
var releases = []string{"3.5.5", "4.0.1", "4.1.2"}

func frames(t testing.TB, release, name string) (all []Frame) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", release, name+".bin"))
	if err != nil {
		t.Fatal(err)
	}
	var again []byte
	for in := bytes.NewReader(data); in.Len() > 0; {
		frame, err := ReadFrame(in, serial.MaxBytes)
		if err != nil {
			t.Fatal(err)
		}
		all, again = append(all, frame), append(again, frame.Bytes()...)
	}
	if !bytes.Equal(again, data) {
		t.Fatal("the frames are written back differently")
	}
	return all
}

func objects(t testing.TB, release, name string) (all [][]byte) {
	t.Helper()
	for _, frame := range frames(t, release, name) {
		if frame.Kind == Response {
			continue
		}
		envelope, err := ParseEnvelope(frame.Body)
		if err != nil || !bytes.Equal(envelope.Bytes(), frame.Body) {
			t.Fatalf("the envelope is written back differently: %v", err)
		}
		all = append(all, envelope.Object)
	}
	return all
}

func TestReadsWhatDriversSend(t *testing.T) {
	for _, release := range releases {
		var got []any
		for _, object := range objects(t, release, "app.to-master") {
			message, _, err := ParseMessage(object)
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, message)
		}
		app := got[1].(RegisterApplication)
		command := app.Command
		if app.Name != "probe" || app.User != "spark" || *app.MaxCores != 1 || app.ExecutorLimit != nil ||
			!reflect.DeepEqual(app.Profile, Profile{Cores: 1, MemoryMiB: 1024, TaskCores: 1}) ||
			len(command.Arguments) != 14 || command.Arguments[13] != "{{RESOURCE_PROFILE_ID}}" || len(command.ClassPath) != 0 ||
			command.Environment["FOO"] != "bar" || !slices.Contains(command.JavaOptions, "-Dapp={{APP_ID}}") {
			t.Errorf("%s: got %+v", release, app)
		}
		if got, want := fmt.Sprint(slices.Delete(got, 1, 2)),
			"[{Master} {[{{0 1 1024 1 map[]} 0}]} {[{{0 1 1024 1 map[]} 0}]} {[0]} {[{{0 1 1024 1 map[]} 1}]} {}]"; got != want {
			t.Errorf("%s: got %s, want %s", release, got, want)
		}
		message, _, err := ParseMessage(objects(t, release, "submit.to-master")[1])
		if d, _ := message.(SubmitDriver); fmt.Sprintln(d.Jar, d.Class, d.Arguments, d.Settings["spark.driver.memory"]) != "http://127.0.0.1:21090/probe.jar Probe [sleep] 1024m\n" {
			t.Errorf("%s: got %v, %v", release, message, err)
		}
		if !frames(t, release, "sasl.to-master")[0].IsAuthentication() || frames(t, release, "app.to-master")[0].IsAuthentication() {
			t.Errorf("%s: authentication is not told apart", release)
		}
	}
}

// within reports how ours differs from theirs, in the classes and fields that ours has.
func within(ours, theirs any) string {
	a, ok := ours.(*serial.Object)
	if !ok {
		return map[bool]string{true: fmt.Sprintf("%v is not %v", ours, theirs)}[name(ours) != name(theirs)]
	}
	b, _ := theirs.(*serial.Object)
	for x, y := a.Class, b.Class; x != nil; x, y = x.Super, y.Super {
		if x.Name != y.Name || x.UID != y.UID || x.Flags != y.Flags {
			return fmt.Sprintf("%+v is not %+v", x, y)
		}
	}
	for field, value := range a.Fields {
		if difference := within(value, b.Fields[field]); difference != "" && field != "hostPort" {
			return field + ": " + difference
		}
	}
	return ""
}

func name(value any) any {
	switch v := value.(type) {
	case *serial.Class:
		return fmt.Sprint(v.Name, v.UID)
	case *serial.Enum:
		return v.Class.Name + v.Name
	}
	return value
}

func TestWritesWhatApachesMasterWrites(t *testing.T) {
	for _, release := range releases {
		w, theirs := Writer{UIDs: UIDs{}}, map[string]*serial.Object{}
		for _, object := range slices.Concat(objects(t, release, "app.from-master"), objects(t, release, "failover.from-master")) {
			decoder := serial.NewDecoder(bytes.NewReader(object))
			value, err := decoder.Next()
			if err != nil {
				t.Fatal(err)
			}
			maps.Copy(w.UIDs, decoder.UIDs)
			theirs[strings.TrimPrefix(className(value), deployPrefix)] = value.(*serial.Object) // the last of each
		}
		text := func(message, field string) string { return theirs[message].Fields[field].(string) }
		const lost = "127.0.0.1:21003 got disassociated"
		for _, object := range [][]byte{
			w.RegisteredApplication(text("RegisteredApplication", "appId"), Address{"127.0.0.1", 21001}),
			w.ExecutorAdded(0, text("ExecutorAdded", "workerId"), "127.0.0.1", 1, 1024),
			w.ExecutorUpdated(0, Lost, "worker lost: "+lost, nil, "127.0.0.1"),
			w.WorkerRemoved(text("WorkerRemoved", "id"), "127.0.0.1", lost),
			w.ApplicationRemoved("KILLED"),
		} {
			ours, err := serial.Decode(object)
			if err != nil {
				t.Fatal(err)
			}
			if difference := within(ours, theirs[strings.TrimPrefix(className(ours), deployPrefix)]); difference != "" {
				t.Errorf("%s: %s: %s", release, className(ours), difference)
			}
		}
		if want := frames(t, release, "app.from-master")[0].Body; !bytes.Equal(Boolean(true), want) {
			t.Errorf("%s: true is % x, want % x", release, Boolean(true), want)
		}
	}
}

func TestParseMismatch(t *testing.T) {
	class, uid, ok := ParseMismatch("java.io.InvalidClassException: org.a.B$C; local class incompatible: stream classdesc serialVersionUID = 0, local class serialVersionUID = -12\n\tat x")
	if class != "org.a.B$C" || uid != -12 || !ok {
		t.Errorf("got %s, %d, %v", class, uid, ok)
	}
}

func TestBadFrames(t *testing.T) {
	for want, data := range map[string]string{
		"the limit is": "\x00\x00\x01\x00\x00\x00\x00\x00\x03",
		"of 9 bytes":   "\x00\x00\x00\x00\x00\x00\x00\x09\x09",
		"type 6":       "\x00\x00\x00\x00\x00\x00\x00\x20\x06",
	} {
		if _, err := ReadFrame(strings.NewReader(data), serial.MaxBytes); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
