package core

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/ferro-launch/ferro/internal/golden"
	"github.com/ferro-launch/ferro/master/store"
	"github.com/ferro-launch/ferro/protocol"
)

var origin = time.Date(2027, 1, 2, 6, 52, 51, 0, time.UTC)

func defaults() Config {
	return Config{
		SpreadOut: true, SpreadOutDrivers: true, WorkerPolicy: "CORES_FREE_DESC", MaxExecutorRetries: 10, MaxQueue: 1 << 20,
		RetainedApplications: 200, RetainedSubmissions: 200,
		Heartbeat: time.Second, WorkerTimeout: time.Minute, AwayLimit: 5 * time.Minute, SuperviseLease: time.Minute,
	}
}

// A scenario is a file of commands, each followed by what the core sends, indented:
//
//	PEER MESSAGE FIELDS   the peer sends a message, on a new stream if it has none
//	PEER leaves           its stream ends
//	PEER hangs            that worker sends no more heartbeats
//	wait TIME             time passes, with ticks and heartbeats
//	skip TIME             time passes, with neither
//	new [JSON]            a new cluster, with those changes to the defaults
//	restart               every stream ends unseen, and a new leader restores what was saved
//	full | mended         the store has no room, or has again
//	stored | artifacts    lists the saved keys, or the digests that are needed
//
// Ids are written app-N and driver-N. In a Submit, JOB is the least job, and SPARK needs an executor too.
func TestScenarios(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.scenario")
	if len(paths) == 0 {
		t.Fatal("no scenarios")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			script, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			s := &scenario{t: t, now: origin}
			s.run("new", "")
			for line := range strings.Lines(string(script)) {
				if !strings.HasPrefix(line, "  ") {
					s.out.WriteString(line)
					command, rest, _ := strings.Cut(strings.TrimSpace(line), " ")
					s.run(command, rest)
				}
			}
			golden.Check(t, path, s.out.String())
		})
	}
}

type scenario struct {
	t       *testing.T
	config  Config
	cluster *Cluster
	saved   map[string][]byte
	now     time.Time
	names   []string          // by peer
	open    map[string]Peer   // by name
	beating map[Peer]bool     // the workers that send heartbeats
	ids     map[string]string // by their short forms
	out     strings.Builder
}

func (s *scenario) must(err error) {
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *scenario) run(command, rest string) {
	span, _ := time.ParseDuration(rest)
	switch command {
	case "", "#":
	case "new":
		s.config, s.saved, s.ids = defaults(), map[string][]byte{}, map[string]string{}
		if rest != "" {
			s.must(json.Unmarshal([]byte(rest), &s.config))
		}
		s.restart()
	case "restart":
		s.restart()
	case "full":
		s.cluster.Full = errors.New("the store is full")
	case "mended":
		s.cluster.Full = nil
	case "stored":
		s.print(strings.Join(slices.Sorted(maps.Keys(s.saved)), " "))
	case "artifacts":
		s.print(fmt.Sprint(slices.Sorted(maps.Keys(s.cluster.Artifacts()))))
	case "skip":
		s.now = s.now.Add(span)
	case "wait":
		for waited := Tick; waited <= span; waited += Tick {
			s.now = s.now.Add(Tick)
			for _, peer := range slices.Sorted(maps.Keys(s.beating)) {
				s.step(Event{peer, &protocol.Heartbeat{}}, fmt.Sprintf("after %v: ", waited))
			}
			s.step(Event{}, fmt.Sprintf("after %v: ", waited))
		}
	default:
		s.act(command, rest)
	}
}

func (s *scenario) restart() {
	var records []store.Record
	for key, value := range s.saved {
		records = append(records, store.Record{Key: key, Value: value})
	}
	var err error
	s.cluster, err = Restore(s.config, records, s.now)
	s.must(err)
	s.names, s.open, s.beating = []string{""}, map[string]Peer{}, map[Peer]bool{}
}

func (s *scenario) act(name, action string) {
	if s.open[name] == 0 {
		s.open[name], s.names = Peer(len(s.names)), append(s.names, name)
	}
	switch kind, fields, _ := strings.Cut(action, " "); kind {
	case "hangs":
		delete(s.beating, s.open[name])
	case "leaves":
		s.step(Event{From: s.open[name]}, "")
		s.close(s.open[name])
	case "RegisterWorker":
		s.beating[s.open[name]] = true
		fallthrough
	default:
		s.step(Event{s.open[name], s.parse(kind, fields)}, "")
	}
}

func (s *scenario) close(peer Peer) {
	delete(s.open, s.names[peer])
	delete(s.beating, peer)
}

var shorthand = strings.NewReplacer(
	"JOB", `arguments:"x" needs{driver{cores:1 memory_mib:1024}}`,
	"SPARK", `arguments:"x" needs{spark:true driver{cores:1 memory_mib:1024} executor{cores:1 memory_mib:1024}}`,
)

func (s *scenario) parse(name, fields string) proto.Message {
	kind, err := protoregistry.GlobalTypes.FindMessageByName(protoreflect.FullName("ferro." + name))
	s.must(err)
	fields = shortID.ReplaceAllStringFunc(fields, func(short string) string { return s.ids[short] })
	message := kind.New().Interface()
	s.must(prototext.Unmarshal([]byte(shorthand.Replace(fields)), message))
	return message
}

var shortID, longID = regexp.MustCompile(`(app|driver)-\d`), regexp.MustCompile(`(app|driver)-\d{14}-000(\d)`)

func (s *scenario) print(line string) {
	fmt.Fprintln(&s.out, " ", longID.ReplaceAllString(strings.Join(strings.Fields(line), " "), "$1-$2"))
}

func (s *scenario) step(event Event, prefix string) {
	effects := s.cluster.Step(s.now, event)
	for _, record := range effects.Save {
		if s.saved[record.Key] = record.Value; record.Value == nil {
			delete(s.saved, record.Key)
		}
		if id := longID.FindStringSubmatch(record.Key); id != nil {
			s.ids[id[1]+"-"+id[2]] = id[0]
		}
	}
	for i, send := range effects.Send {
		line := fmt.Sprintf("%s%s ← %s", prefix, s.names[send.To], show(send.Message))
		closes := Send{To: send.To}
		if send == closes {
			s.close(send.To)
		} else if i+1 < len(effects.Send) && effects.Send[i+1] == closes {
			line += " (closed)"
		}
		_, beat := send.Message.(*protocol.Heartbeat)
		if told := send == closes && i > 0 && effects.Send[i-1].To == send.To; !told && (!beat || prefix == "") {
			s.print(line)
		}
	}
}

// show leaves out what would only make the scenarios long.
func show(message proto.Message) string {
	switch m := message.(type) {
	case nil:
		return "(closed)"
	case *protocol.WorkerRegistered:
		m.HeartbeatMs = 0
	case *protocol.StartAttempt:
		a := m.Attempt
		return fmt.Sprint("StartAttempt ", a.Key(), " ", &protocol.Attempt{Cores: a.Cores, Resources: a.Resources, Profile: a.Profile, Supervised: a.Supervised}, optional(" spark:", m.SparkVersion))
	case *protocol.Attempt:
		return fmt.Sprintf("Attempt %d %v %s", m.Id, m.State, m.Reason)
	case *protocol.Status:
		return "Status " + strings.Join(showStatus(m), "; ")
	}
	return fmt.Sprint(message.ProtoReflect().Descriptor().Name(), " ", message)
}

func showStatus(m *protocol.Status) (parts []string) {
	add := func(id string, state fmt.Stringer, code *int32, attempts []*protocol.Attempt, reason string) {
		part := fmt.Sprint(id, " ", state)
		if code != nil {
			part += fmt.Sprint(" exit:", *code)
		}
		for _, a := range attempts {
			part += fmt.Sprintf(" %d:%v", a.Id, a.State)
		}
		parts = append(parts, part+optional(", ", reason))
	}
	for _, w := range m.Workers {
		if m.SubmissionCounts != nil || len(m.Submissions) == 0 { // It was not asked for by id.
			add(fmt.Sprintf("%s %d/%d", w.Id, w.CoresUsed, w.Cores), w.State, nil, nil, w.Reason)
		}
	}
	for _, s := range m.Submissions {
		add(s.Id, s.State, s.ExitCode, s.Attempts, s.Reason)
	}
	for _, a := range m.Applications {
		add(a.Id, a.State, a.ExitCode, a.Executors, a.Reason)
	}
	if len(m.SubmissionCounts) > 0 {
		parts = append(parts, fmt.Sprint(m.SubmissionCounts))
	}
	return parts
}

func optional(prefix, text string) string {
	if text == "" {
		return ""
	}
	return prefix + text
}
