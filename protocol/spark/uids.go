package spark

import (
	"errors"
	"io/fs"
	"slices"
	"strconv"

	"github.com/ferro-launch/ferro/internal/classfile"
	"github.com/ferro-launch/ferro/internal/lazy"
)

// UIDs maps class names to serialVersionUIDs. Spark declares none, so the JVM derives them from
// each release's class files, and drops a message that has a wrong one.
type UIDs map[string]int64

const (
	deployPrefix = "org.apache.spark.deploy.DeployMessages$"

	checkExistenceClass  = "org.apache.spark.rpc.netty.RpcEndpointVerifier$CheckExistence"
	nettyRefClass        = "org.apache.spark.rpc.netty.NettyRpcEndpointRef"
	endpointAddressClass = "org.apache.spark.rpc.RpcEndpointAddress"
	addressClass         = "org.apache.spark.rpc.RpcAddress"
	timeoutClass         = "org.apache.spark.rpc.RpcTimeout"
	executorStateClass   = "org.apache.spark.deploy.ExecutorState$"
	driverStateClass     = "org.apache.spark.deploy.master.DriverState$"
	finiteDurationClass  = "scala.concurrent.duration.FiniteDuration"
	durationClass        = "scala.concurrent.duration.Duration"
	optionClass          = "scala.Option"
	someClass            = "scala.Some"
	noneClass            = "scala.None$"
	enumerationClass     = "scala.Enumeration"
	enumValueClass       = "scala.Enumeration$Value"
	enumValClass         = "scala.Enumeration$Val"

	// SingletonProxyClass is in Scala 2.13, and not in 2.12.
	SingletonProxyClass = "scala.runtime.ModuleSerializationProxy"
	// RefClass is the one in a master's replies that differs between releases whose requests look alike.
	RefClass = "org.apache.spark.rpc.RpcEndpointRef"
)

// wireClasses are those that a master writes, and those by which it recognises a release.
var wireClasses = []string{
	checkExistenceClass, nettyRefClass, RefClass, endpointAddressClass, addressClass, timeoutClass,
	executorStateClass, finiteDurationClass, durationClass, optionClass, someClass, noneClass,
	enumerationClass, enumValueClass, enumValClass, SingletonProxyClass,
	deployPrefix + "RegisteredApplication", deployPrefix + "ExecutorAdded", deployPrefix + "ExecutorUpdated",
	deployPrefix + "ApplicationRemoved", deployPrefix + "WorkerRemoved", deployPrefix + "RegisterWorkerFailed",
	deployPrefix + "RegisterApplication", "org.apache.spark.deploy.ApplicationDescription", deployPrefix + "MasterChanged",
	deployPrefix + "SubmitDriverResponse", deployPrefix + "DriverStatusResponse", deployPrefix + "KillDriverResponse", driverStateClass,
}

// taskClasses travel between a driver and its executors, so both must have the same ones. No message
// to a master names a patch release, and these tell them apart. The list is short because the driver
// loads each class that it is asked about.
var taskClasses = []string{
	"org.apache.spark.scheduler.Task",
	"org.apache.spark.scheduler.ResultTask",
	"org.apache.spark.scheduler.ShuffleMapTask",
	"org.apache.spark.rdd.RDD",
	"org.apache.spark.ShuffleDependency",
	"org.apache.spark.executor.TaskMetrics",
	"org.apache.spark.util.AccumulatorV2",
	"org.apache.spark.internal.io.HadoopMapReduceCommitProtocol",
	"org.apache.spark.sql.execution.SparkPlan",
	"org.apache.spark.sql.execution.adaptive.QueryStageExec",
	"org.apache.spark.sql.execution.datasources.FileStatusWithMetadata",
	"org.apache.spark.sql.jdbc.JdbcDialect",
}

// UIDJars are the prefixes of the jars that [ComputeUIDs] needs.
var UIDJars = []string{"spark-core_", "scala-library-", "spark-sql_"}

// UIDClasses returns the classes that it looks for in them.
func UIDClasses() []string { return slices.Concat(wireClasses, taskClasses) }

// ComputeUIDs derives, from a release's jars, the UIDs that a master needs.
func ComputeUIDs(jars classfile.Jars) (UIDs, error) {
	uids := UIDs{}
	for _, name := range UIDClasses() {
		class, err := jars.Class(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		} else if err != nil {
			return nil, err
		}
		uids[name] = class.UID()
	}
	return uids, nil
}

// Agree reports whether both know some class, and differ on none that both know.
func (u UIDs) Agree(other UIDs) (agree bool) {
	for name, uid := range u {
		if theirs, known := other[name]; known {
			if theirs != uid {
				return false
			}
			agree = true
		}
	}
	return agree
}

var mismatch = lazy.Regexp(`([\w.$]+); local class incompatible: stream classdesc serialVersionUID = -?\d+, local class serialVersionUID = (-?\d+)`)

// ParseMismatch reads the class that a JVM refused, and that JVM's UID for it, from a Failure's text.
func ParseMismatch(failure string) (class string, uid int64, ok bool) {
	match := mismatch().FindStringSubmatch(failure)
	if match == nil {
		return "", 0, false
	}
	uid, err := strconv.ParseInt(match[2], 10, 64)
	return match[1], uid, err == nil
}
