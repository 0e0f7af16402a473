package spark

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strconv"

	"github.com/ferro-launch/ferro/protocol/spark/serial"
)

// An ExecutorState is a value of Spark's enumeration of that name.
type ExecutorState int32

// The states that a Ferro master reports.
const (
	Launching ExecutorState = iota
	Running
	Killed
	Failed
	Lost
	Exited
)

// declaredUIDs are fixed in the source of Java and Scala, so they hold for every release.
var declaredUIDs = UIDs{
	"java.lang.Boolean": -3665804199014368530, "java.lang.Integer": 1360826667806852920, "java.lang.Number": -8742448824652078965,
	"java.lang.Throwable": -3042686055658047285, "java.lang.Exception": -3387516993124229948,
	optionClass: -114498752079829388, someClass: 1234815782226070388, noneClass: 5066590221178148012,
	enumerationClass: 8476000850333817230, enumValueClass: 7091335633555234129, enumValClass: -3501153230598116017,
}

// A Writer serializes messages for one peer. Each method returns the object of a frame.
type Writer struct {
	// UIDs are those known of the peer's release.
	UIDs UIDs
	// Missing is asked for any other that a message needs.
	Missing func(class string) int64
}

type fields = map[string]any

// class describes a class with the given fields, whose types it takes from their values.
func (w Writer) class(name string, super *serial.Class, values fields) *serial.Class {
	uid, known := declaredUIDs[name]
	if !known {
		if uid, known = w.UIDs[name]; !known {
			uid = w.Missing(name)
		}
	}
	class := &serial.Class{Name: name, UID: uid, Flags: serial.Serializable, Super: super}
	var objects []serial.Field
	for _, field := range slices.Sorted(maps.Keys(values)) {
		switch values[field].(type) {
		case bool:
			class.Fields = append(class.Fields, serial.Field{Type: 'Z', Name: field})
		case int32:
			class.Fields = append(class.Fields, serial.Field{Type: 'I', Name: field})
		case int64:
			class.Fields = append(class.Fields, serial.Field{Type: 'J', Name: field})
		default:
			objects = append(objects, serial.Field{Type: 'L', Name: field})
		}
	}
	class.Fields = append(class.Fields, objects...)
	return class
}

func (w Writer) object(name string, values fields) *serial.Object {
	return &serial.Object{Class: w.class(name, nil, values), Fields: values}
}

// derived makes an object of a subclass of super's class.
func (w Writer) derived(name string, values fields, super *serial.Object) *serial.Object {
	object := &serial.Object{Class: w.class(name, super.Class, values), Fields: fields{}}
	maps.Copy(object.Fields, super.Fields)
	maps.Copy(object.Fields, values)
	return object
}

// singleton refers to a Scala object: through a proxy on 2.13, and on 2.12 by an instance that Scala
// swaps for the real one.
func (w Writer) singleton(name, super string) *serial.Object {
	if _, proxied := w.UIDs[SingletonProxyClass]; proxied {
		return w.object(SingletonProxyClass, fields{"moduleClass": w.class(name, nil, nil)})
	}
	return w.derived(name, nil, w.object(super, nil))
}

// option makes a Scala Option. An empty string or a nil *int32 is None.
func (w Writer) option(value any) *serial.Object {
	if number, ok := value.(*int32); ok && number != nil {
		value = w.derived("java.lang.Integer", fields{"value": *number}, w.object("java.lang.Number", nil))
	} else if ok || value == "" {
		return w.singleton(noneClass, optionClass)
	}
	return w.derived(someClass, fields{"value": value}, w.object(optionClass, nil))
}

func (w Writer) enum(class string, index int32) *serial.Object {
	enumeration := w.singleton(class, enumerationClass)
	value := w.object(enumValueClass, fields{"$outer": enumeration, "scala$Enumeration$$outerEnum": enumeration})
	return w.derived(enumValClass, fields{"i": index}, value)
}

func (w Writer) masterRef(master Address) *serial.Object {
	enum := &serial.Class{Name: "java.lang.Enum", Flags: serial.Serializable | serial.IsEnum}
	seconds := &serial.Enum{Name: "SECONDS", Class: &serial.Class{Name: "java.util.concurrent.TimeUnit", Flags: enum.Flags, Super: enum}}
	// Without a timeout the driver registers, and throws at its first request.
	timeout := w.object(timeoutClass, fields{
		"duration":    w.derived(finiteDurationClass, fields{"length": int64(120), "unit": seconds}, w.object(durationClass, nil)),
		"timeoutProp": "spark.rpc.askTimeout",
	})
	address := w.object(endpointAddressClass, fields{
		"name":       MasterEndpoint,
		"rpcAddress": w.object(addressClass, fields{"host": master.Host, "port": master.Port}),
		"toString":   fmt.Sprintf("spark://%s@%s:%d", MasterEndpoint, master.Host, master.Port),
	})
	ref := w.derived(nettyRefClass, fields{"endpointAddress": address}, w.object(RefClass, fields{"defaultAskTimeout": timeout}))
	ref.Class.Flags |= serial.HasWriteMethod
	return ref
}

func (w Writer) message(name string, values fields) []byte {
	return serial.Encode(w.object(deployPrefix+name, values))
}

// Boolean is the answer to most requests, the same in every release.
func Boolean(value bool) []byte {
	return serial.Encode(Writer{}.object("java.lang.Boolean", fields{"value": value}))
}

// RegisteredApplication accepts a driver. master is the address by which it knows the master.
func (w Writer) RegisteredApplication(appID string, master Address) []byte {
	return w.message("RegisteredApplication", fields{"appId": appID, "master": w.masterRef(master)})
}

// ExecutorAdded announces an executor.
func (w Writer) ExecutorAdded(id int32, workerID, host string, cores, memoryMiB int32) []byte {
	return w.message("ExecutorAdded", fields{
		"id": id, "workerId": workerID, "hostPort": net.JoinHostPort(host, "0"), "cores": cores, "memory": memoryMiB,
	})
}

// ExecutorUpdated reports an executor's state. lostHost, if set, makes the driver forget that host's
// shuffle files, and not blame the application.
func (w Writer) ExecutorUpdated(id int32, state ExecutorState, message string, exitStatus *int32, lostHost string) []byte {
	return w.message("ExecutorUpdated", fields{
		"id": id, "state": w.enum(executorStateClass, int32(state)),
		"message": w.option(message), "exitStatus": w.option(exitStatus), "workerHost": w.option(lostHost),
	})
}

// WorkerRemoved tells a driver that a worker is gone.
func (w Writer) WorkerRemoved(id, host, message string) []byte {
	return w.message("WorkerRemoved", fields{"id": id, "host": host, "message": message})
}

// ApplicationRemoved makes a driver log message and stop its context, registered or not.
func (w Writer) ApplicationRemoved(message string) []byte {
	return w.message("ApplicationRemoved", fields{"message": message})
}

// MasterChanged tells a driver of a new leader.
func (w Writer) MasterChanged(master Address, webURL string) []byte {
	return w.message("MasterChanged", fields{"master": w.masterRef(master), "masterWebUiUrl": webURL})
}

// SubmitDriverResponse answers SubmitDriver with what the REST API would say.
func (w Writer) SubmitDriverResponse(master Address, reply Reply) []byte {
	return w.message("SubmitDriverResponse", fields{
		"master": w.masterRef(master), "success": reply.Succeeded(), "driverId": w.option(reply.SubmissionID), "message": reply.Text(),
	})
}

// KillDriverResponse likewise answers KillDriver.
func (w Writer) KillDriverResponse(master Address, reply Reply) []byte {
	return w.message("KillDriverResponse", fields{
		"master": w.masterRef(master), "success": reply.Succeeded(), "driverId": reply.SubmissionID, "message": reply.Text(),
	})
}

var driverStates = []string{"SUBMITTED", "RUNNING", "FINISHED", "RELAUNCHING", "UNKNOWN", "KILLED", "FAILED", "ERROR"}

// DriverStatusResponse likewise answers DriverStatus. A failure, unless it is "", makes the client log it and exit
// with 255.
func (w Writer) DriverStatusResponse(reply Reply, failure string) []byte {
	var state, exception any = "", ""
	if index := slices.Index(driverStates, reply.DriverState); index >= 0 {
		state = w.enum(driverStateClass, int32(index))
	}
	if failure != "" {
		throwable := w.object("java.lang.Throwable", fields{"detailMessage": failure})
		throwable.Class.Flags |= serial.HasWriteMethod
		exception = w.derived("java.lang.Exception", nil, throwable)
	}
	return w.message("DriverStatusResponse", fields{
		"found": reply.Succeeded(), "state": w.option(state), "exception": w.option(exception),
		"workerId": w.option(reply.WorkerID), "workerHostPort": w.option(reply.WorkerHostPort),
	})
}

// RegisterWorkerFailed makes an Apache worker log message and exit.
func (w Writer) RegisterWorkerFailed(message string) []byte {
	return w.message("RegisterWorkerFailed", fields{"message": message})
}

// Probe is a request for the peer's verifier that also mentions the given classes. The peer ignores
// them if it has the same UIDs. Otherwise it logs an error, and sends a Failure for [ParseMismatch].
func (w Writer) Probe(classes UIDs) []byte {
	values := fields{"name": VerifierEndpoint}
	for i, name := range slices.Sorted(maps.Keys(classes)) {
		values["probe"+strconv.Itoa(i)] = &serial.Class{Name: name, UID: classes[name], Flags: serial.Serializable}
	}
	return serial.Encode(w.object(checkExistenceClass, values))
}

// TaskClasses returns the part of a release's UIDs on which a driver and its executors must agree.
func (u UIDs) TaskClasses() UIDs {
	part := maps.Clone(u)
	maps.DeleteFunc(part, func(name string, _ int64) bool { return !slices.Contains(taskClasses, name) })
	return part
}
