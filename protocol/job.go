package protocol

import (
	"cmp"
	"errors"
	"maps"
	"strings"

	"github.com/ferro-launch/ferro/conf"
)

// workersOwn are the settings that a job gets from its worker, or that mean nothing there.
var workersOwn = []conf.Declaration{
	conf.MasterAddress.Declaration, conf.DeployMode.Declaration, conf.Wait.Declaration, conf.SparkHome.Declaration,
	conf.Secret.Declaration, conf.SecretFile.Declaration, conf.Authenticate.Declaration, conf.TrustedNetworks.Declaration,
}

// NewJob describes a Spark job with these settings, which must have passed the checks of [conf.Submit]. The caller
// adds its arguments and files.
func NewJob(c *conf.Conf) (*Job, error) {
	driverResources, driverError := c.Amounts("spark.driver")
	executorResources, executorError := c.Amounts("spark.executor")
	job := &Job{
		Name: conf.AppName.Get(c), Supervise: conf.Supervise.Get(c), Settings: c.Family("*"), Environment: c.Family(conf.DriverEnv.Key),
		Needs: &Needs{
			Spark:    true,
			Driver:   &Size{Cores: int32(conf.DriverCores.Get(c)), MemoryMib: conf.DriverMemory.Get(c).MiB(), Resources: driverResources},
			Executor: &Size{Cores: int32(max(conf.ExecutorCores.Get(c), conf.TaskCores.Get(c), 1)), MemoryMib: conf.ExecutorMemory.Get(c).MiB(), Resources: executorResources},
		},
	}
	for _, d := range workersOwn {
		delete(job.Settings, d.Key)
	}
	maps.DeleteFunc(job.Settings, func(key, _ string) bool {
		value, _ := c.Lookup(key) // Of the submitter's variables, only those that size the job count.
		sizes := strings.HasSuffix(key, ".memory") || strings.HasSuffix(key, ".cores")
		return value.Layer == conf.Environment && !sizes || strings.HasPrefix(key, strings.TrimSuffix(conf.DriverEnv.Key, "*"))
	})
	return job, cmp.Or(driverError, executorError)
}

// submitClass, as a main class, makes the arguments a command line of spark-submit. That is how Spark's REST
// clients run Python.
const submitClass = "org.apache.spark.deploy.SparkSubmit"

// ApacheJob describes what one of Apache's clients submits. Its files are where workers can read them.
func ApacheJob(resource, class string, arguments []string, settings map[string]string) (*Job, error) {
	settings = maps.Clone(settings)
	delete(settings, conf.MasterAddress.Key)
	c, err := conf.Load(conf.Submit, conf.Sources{Flags: conf.Given(settings, "the request")})
	if err != nil {
		return nil, err
	}
	job, err := NewJob(c)
	switch job.Name, job.MainClass = cmp.Or(job.Name, class, resource), class; {
	case class == submitClass:
		job.Arguments = arguments
	case resource == "" || strings.HasPrefix(resource, "-"):
		err = errors.New("the request names no application: give appResource")
	case class == "":
		job.Arguments = append([]string{resource}, arguments...)
	default:
		job.Arguments = append([]string{"--class", class, resource}, arguments...)
	}
	return job, err
}
