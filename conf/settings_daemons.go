package conf

// Settings of the master.
var (
	MasterHost = declare(text, Declaration{
		Key: "spark.ferro.master.host", Default: "127.0.0.1", Env: []string{"SPARK_MASTER_HOST"}, Roles: Master,
		Doc: "The address that the master binds. Any but loopback needs a secret or trusted networks.",
	})
	PublicHost = declare(text, Declaration{
		Key: "spark.ferro.publicHost", Env: []string{"SPARK_PUBLIC_DNS"}, Roles: Master | Worker,
		Doc: "The name by which browsers and other masters reach the daemon, if not the address that it binds.",
	})
	MasterPort = declare(port, Declaration{
		Key: "spark.ferro.master.port", Default: "7077", Env: []string{"SPARK_MASTER_PORT"}, Roles: Master,
		Doc: "The master's port, or 0 for any free port.",
	})
	RESTPort = declare(port, Declaration{
		Key: "spark.master.rest.port", Default: "6066", Roles: Master | Submit,
		Doc: "A second port for the same service, where Spark's REST clients look. Submit also looks there for an Apache master's.",
	})
	RESTEnabled = declare(boolean, Declaration{
		Key: "spark.master.rest.enabled", Default: "true", Roles: Master,
		Doc: "Whether the master serves Spark's REST API.",
	})
	KillEnabled = declare(boolean, Declaration{
		Key: "spark.ui.killEnabled", Default: "true", Roles: Master,
		Doc: "Whether jobs can be killed from the master's pages.",
	})
	MasterWebPort = declare(port, Declaration{
		Key: "spark.master.ui.port", Default: "8080", Env: []string{"SPARK_MASTER_WEBUI_PORT"}, Roles: Master,
		Doc: "A third port for the same service, where browsers and monitors look.",
	})
	Etcd = declare(text, Declaration{
		Key: "spark.ferro.master.etcd", Roles: Master,
		Doc: "The URLs of an etcd cluster, separated by commas, through which several masters share their state.",
	})
	EtcdPrefix = declare(text, Declaration{
		Key: "spark.ferro.master.etcd.prefix", Default: "/ferro", Roles: Master,
		Doc: "The start of this cluster's keys in etcd.",
	})
	EtcdCA = declare(text, Declaration{
		Key: "spark.ferro.master.etcd.caFile", Roles: Master,
		Doc: "A PEM file of the authorities that etcd's certificate comes from, if not the system's.",
	})
	EtcdCertificate = declare(text, Declaration{
		Key: "spark.ferro.master.etcd.certFile", Roles: Master,
		Doc: "A PEM file with the certificate and key that the master shows to etcd.",
	})
	RecoveryMode = declare(recoveryMode, Declaration{
		Key: "spark.deploy.recoveryMode", Roles: Master,
		Doc: "Not needed, since a master always recovers. ZOOKEEPER and CUSTOM are refused: use --etcd.",
	})
	ArtifactDir = declare(text, Declaration{
		Key: "spark.ferro.master.artifactDir", Roles: Master,
		Doc: "Where uploads are kept. Without it, in the master's folder. Masters on etcd must share one.",
	})
	StateDir = declare(text, Declaration{
		Key: "spark.ferro.master.stateDir", Roles: Master,
		Doc: "The master's folder. Without it, one under XDG_STATE_HOME.",
	})
	SpreadOut = declare(boolean, Declaration{
		Key: "spark.deploy.spreadOutApps", Default: "true", Alias: "spark.deploy.spreadOut", Roles: Master,
		Doc: "Whether an application's executors spread over the workers, or pack onto as few as possible.",
	})
	SpreadOutDrivers = declare(boolean, Declaration{
		Key: "spark.deploy.spreadOutDrivers", Default: "true", Roles: Master,
		Doc: "Whether a driver goes to the worker with the most free cores, or to the oldest that has room.",
	})
	WorkerPolicy = declare(oneOf("CORES_FREE_DESC", "CORES_FREE_ASC", "MEMORY_FREE_DESC", "MEMORY_FREE_ASC", "WORKER_ID"), Declaration{
		Key: "spark.deploy.workerSelectionPolicy", Default: "CORES_FREE_DESC", Roles: Master,
		Doc: "The order in which workers are given an application's executors.",
	})
	MaxDrivers = declare(count, Declaration{
		Key: "spark.deploy.maxDrivers", Roles: Master,
		Doc: "The most drivers that run at once in cluster mode.",
	})
	MaxQueue = declare(count, Declaration{
		Key: "spark.ferro.master.maxQueue", Default: "200000", Roles: Master,
		Doc: "The most submissions that may be waiting or running.",
	})
	MaxConnections = declare(count, Declaration{
		Key: "spark.ferro.master.maxConnections", Default: "10000", Roles: Master,
		Doc: "The most connections that each of the master's ports serves at once.",
	})
	DefaultCores = declare(count, Declaration{
		Key: "spark.deploy.defaultCores", Roles: Master,
		Doc: "The spark.cores.max of an application that sets none. It may still have one executor.",
	})
	MaxExecutorRetries = declare(integer, Declaration{
		Key: "spark.deploy.maxExecutorRetries", Default: "10", Roles: Master,
		Doc: "After this many executor failures in a row, an application with no executor left fails. Below 0, it never does.",
	})
	RetainedApplications = declare(countOrZero, Declaration{
		Key: "spark.deploy.retainedApplications", Default: "200", Roles: Master,
		Doc: "How many ended applications the master remembers.",
	})
	RetainedSubmissions = declare(countOrZero, Declaration{
		Key: "spark.deploy.retainedDrivers", Default: "10000", Roles: Master,
		Doc: "How many ended submissions the master remembers, with their keys.",
	})
	AwayLimit = declare(duration, Declaration{
		Key: "spark.ferro.awayLimit", Default: "5min", Roles: Master,
		Doc: "How long work goes on while its worker is down, or cut off from the masters.",
	})
	SuperviseLease = declare(duration, Declaration{
		Key: "spark.ferro.superviseLease", Default: "60s", Roles: Master,
		Doc: "How long a supervised driver goes on while no leader hears its worker.",
	})
	WorkerTimeout = declare(duration, Declaration{
		Key: "spark.worker.timeout", Default: "60s", Roles: Master,
		Doc: "How long a worker may be silent before its executors are replaced, and how long a new leader waits for drivers.",
	})
)

// Settings of a worker.
var (
	WorkerHost = declare(text, Declaration{
		Key: "spark.ferro.worker.host", Env: []string{"SPARK_LOCAL_IP"}, Roles: Worker,
		Doc: "The address that the worker and its jobs bind. Without it, the one that leads to the master.",
	})
	WorkerAdvertisedHost = declare(text, Declaration{
		Key: "spark.ferro.worker.advertisedHost", Env: []string{"SPARK_LOCAL_HOSTNAME"}, Roles: Worker,
		Doc: "The address at which others reach the worker's executors, if not the one that they bind.",
	})
	WorkerCores = declare(count, Declaration{
		Key: "spark.ferro.worker.cores", Env: []string{"SPARK_WORKER_CORES"}, Roles: Worker,
		Doc: "The cores that the worker offers. Without it, all that its machine or container has.",
	})
	WorkerMemory = declare(size, Declaration{
		Key: "spark.ferro.worker.memory", Env: []string{"SPARK_WORKER_MEMORY"}, Roles: Worker,
		Doc: "The memory that the worker offers. Without it, all that its machine or container has, less 1g.",
	})
	WorkDir = declare(text, Declaration{
		Key: "spark.ferro.worker.workDir", Env: []string{"SPARK_WORKER_DIR"}, Roles: Worker,
		Doc: "Where drivers and executors run and log. Without it, a folder under XDG_STATE_HOME.",
	})
	WorkerWebPort = declare(port, Declaration{
		Key: "spark.worker.ui.port", Default: "8081", Env: []string{"SPARK_WORKER_WEBUI_PORT"}, Roles: Worker,
		Doc: "Where the worker serves its status and metrics.",
	})
	WorkerResourcesFile = declare(text, Declaration{
		Key: "spark.worker.resourcesFile", Roles: Worker,
		Doc: "A JSON file of the worker's resources, in place of discovery scripts.",
	})
	ShuffleService = declare(boolean, Declaration{
		Key: "spark.shuffle.service.enabled", Default: "false", Roles: Worker,
		Doc: "Whether the worker runs Spark's external shuffle service.",
	})
	ShufflePort = declare(port, Declaration{
		Key: "spark.shuffle.service.port", Default: "7337", Roles: Worker,
		Doc: "That service's port.",
	})
	Cleanup = declare(boolean, Declaration{
		Key: "spark.worker.cleanup.enabled", Default: "true", Roles: Worker,
		Doc: "Whether the worker removes the folders of attempts that have ended, by age and by size.",
	})
	CleanupInterval = declare(duration, Declaration{
		Key: "spark.worker.cleanup.interval", Default: "60s", Roles: Master | Worker,
		Doc: "How often folders and artifacts are cleaned. Nothing that was in use so lately is removed.",
	})
	WorkMaxAge = declare(duration, Declaration{
		Key: "spark.worker.cleanup.appDataTtl", Default: "7d", Roles: Worker,
		Doc: "How long an attempt's folder is kept after its end.",
	})
	WorkMaxSize = declare(size, Declaration{
		Key: "spark.ferro.worker.cleanup.maxSize", Default: "10g", Roles: Worker,
		Doc: "The most disk that those folders take. The oldest go first.",
	})
	ArtifactMaxAge = declare(duration, Declaration{
		Key: "spark.ferro.artifacts.maxAge", Default: "7d", Roles: Master | Worker,
		Doc: "How long an artifact is kept after its last use.",
	})
	ArtifactMaxSize = declare(size, Declaration{
		Key: "spark.ferro.artifacts.maxSize", Default: "20g", Roles: Master | Worker,
		Doc: "The most disk that artifacts take, beyond what live jobs need. Those used longest ago go first.",
	})
	LocalDirs = declare(text, Declaration{
		Key: "spark.local.dir", Env: []string{"SPARK_LOCAL_DIRS"}, Roles: Worker | GoDriver,
		Doc: "Folders for executors' scratch files, separated by commas. Without it, the work folder.",
	})
)
