package spark

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ferro-launch/ferro/protocol/spark/serial"
)

// CheckExistence asks whether an endpoint exists. Every client starts with it.
type CheckExistence struct{ Name string }

// RegisterApplication is a driver's request for executors.
type RegisterApplication struct {
	Name, User, UIURL string
	MaxCores          *int32
	ExecutorLimit     *int32 // set under dynamic allocation
	Profile           Profile
	Command           Command
}

// A Command starts an executor, once its placeholders are filled.
type Command struct {
	MainClass                                      string
	Arguments, ClassPath, LibraryPath, JavaOptions []string
	Environment                                    map[string]string
}

// A Profile is what each executor and task needs. Profile 0 is the application's default.
type Profile struct {
	ID        int32
	Cores     int32 // 0 if not set
	MemoryMiB int64
	TaskCores int32
	Resources map[string]int32 // how many of each other kind, such as "gpu"
}

// RequestExecutors gives the wanted total of executors for each profile.
type RequestExecutors struct{ Wanted []Wanted }

// Wanted is a profile with its total.
type Wanted struct {
	Profile
	Total int32
}

// MasterChangeAcknowledged answers MasterChanged.
type MasterChangeAcknowledged struct{}

// SubmitDriver asks for a driver to be run in cluster mode. The submitter's whole environment comes with it, and
// is left unread.
type SubmitDriver struct {
	Jar, Class string
	Arguments  []string
	Settings   map[string]string
}

// DriverStatus asks for the state of a submission.
type DriverStatus struct{ ID string }

// KillDriver asks for a submission to be killed.
type KillDriver struct{ ID string }

// KillExecutors asks for executors to be stopped.
type KillExecutors struct{ IDs []string }

// UnregisterApplication says that the driver's context has stopped.
type UnregisterApplication struct{}

// RegisterWorker comes from one of Apache's workers.
type RegisterWorker struct{ ID string }

// Other is any other message, by the short name of its class.
type Other struct{ Name string }

// builtInResources are those that every executor has.
var builtInResources = []string{"cores", "memory", "offHeap", "memoryOverhead", "pyspark.memory"}

// ParseMessage decodes the object in an envelope into one of this file's types. It also returns the
// UIDs of the classes in it, which tell much about the sender's release.
func ParseMessage(object []byte) (message any, uids UIDs, err error) {
	decoder := serial.NewDecoder(bytes.NewReader(object))
	value, err := decoder.Next()
	if err != nil {
		return nil, nil, err
	}
	r, class := &reader{}, className(value)
	name := class[strings.LastIndex(strings.TrimSuffix(class, "$"), "$")+1:]
	switch name {
	case "CheckExistence":
		message = CheckExistence{as[string](r, r.field(value, "name"))}
	case "RegisterApplication":
		message = r.application(r.field(value, "appDescription"))
	case "RequestExecutors":
		var wanted []Wanted
		for _, entry := range r.entries(r.field(value, "resourceProfileToTotalExecs")) {
			wanted = append(wanted, Wanted{r.profile(entry[0]), as[int32](r, entry[1])})
		}
		slices.SortFunc(wanted, func(x, y Wanted) int { return cmp.Compare(x.ID, y.ID) })
		message = RequestExecutors{wanted}
	case "MasterChangeAcknowledged":
		message = MasterChangeAcknowledged{}
	case "RequestSubmitDriver":
		message = r.driver(r.field(value, "driverDescription"))
	case "RequestDriverStatus":
		message = DriverStatus{as[string](r, r.field(value, "driverId"))}
	case "RequestKillDriver":
		message = KillDriver{as[string](r, r.field(value, "driverId"))}
	case "KillExecutors":
		message = KillExecutors{r.strings(r.field(value, "executorIds"))}
	case "UnregisterApplication":
		message = UnregisterApplication{}
	case "RegisterWorker":
		message = RegisterWorker{as[string](r, r.field(value, "id"))}
	default:
		message = Other{name}
	}
	if r.err != nil {
		return nil, nil, fmt.Errorf("cannot read this Spark's %s: %w", name, r.err)
	}
	return message, decoder.UIDs, nil
}

func (r *reader) application(description any) RegisterApplication {
	command := r.field(description, "command")
	environment := map[string]string{}
	for _, entry := range r.entries(r.field(command, "environment")) {
		environment[as[string](r, entry[0])] = as[string](r, entry[1])
	}
	return RegisterApplication{
		Name:          as[string](r, r.field(description, "name")),
		User:          as[string](r, r.field(description, "user")),
		UIURL:         as[string](r, r.field(description, "appUiUrl")),
		MaxCores:      r.optionalInt(r.field(description, "maxCores")),
		ExecutorLimit: r.optionalInt(r.field(description, "initialExecutorLimit")),
		Profile:       r.profile(r.field(description, "defaultProfile")),
		Command: Command{
			MainClass:   as[string](r, r.field(command, "mainClass")),
			Arguments:   r.strings(r.field(command, "arguments")),
			ClassPath:   r.strings(r.field(command, "classPathEntries")),
			LibraryPath: r.strings(r.field(command, "libraryPathEntries")),
			JavaOptions: r.strings(r.field(command, "javaOpts")),
			Environment: environment,
		},
	}
}

// driver reads a command of the form DriverWrapper {{WORKER_URL}} {{USER_JAR}} CLASS ARGUMENTS, which has each
// setting as a -D option.
func (r *reader) driver(description any) SubmitDriver {
	command := r.field(description, "command")
	arguments := r.strings(r.field(command, "arguments"))
	if len(arguments) < 3 {
		r.unexpected("the arguments of DriverWrapper", arguments)
		return SubmitDriver{}
	}
	settings := map[string]string{}
	for _, option := range r.strings(r.field(command, "javaOpts")) {
		if key, value, _ := strings.Cut(option, "="); strings.HasPrefix(key, "-Dspark.") {
			settings[key[len("-D"):]] = value
		}
	}
	settings["spark.driver.cores"] = fmt.Sprint(as[int32](r, r.field(description, "cores")))
	settings["spark.driver.memory"] = fmt.Sprint(as[int32](r, r.field(description, "mem")), "m")
	settings["spark.driver.supervise"] = fmt.Sprint(as[bool](r, r.field(description, "supervise")))
	return SubmitDriver{as[string](r, r.field(description, "jarUrl")), arguments[2], arguments[3:], settings}
}

func (r *reader) profile(value any) Profile {
	profile := Profile{ID: as[int32](r, r.field(value, "_id")), TaskCores: 1}
	for _, entry := range r.entries(r.field(value, "executorResources")) {
		switch name, amount := as[string](r, entry[0]), as[int64](r, r.field(entry[1], "amount")); {
		case name == "cores":
			profile.Cores = int32(amount)
		case name == "memory":
			profile.MemoryMiB = amount
		case amount > 0 && !slices.Contains(builtInResources, name):
			if profile.Resources == nil {
				profile.Resources = map[string]int32{}
			}
			profile.Resources[name] = int32(amount)
		}
	}
	for _, entry := range r.entries(r.field(value, "taskResources")) {
		if as[string](r, entry[0]) == "cpus" {
			profile.TaskCores = int32(math.Ceil(as[float64](r, r.field(entry[1], "amount"))))
		}
	}
	return profile
}
