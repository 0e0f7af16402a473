package conf

// Settings of a submission. Spark's other settings pass through to the driver unread.
var (
	MasterAddress = declare(masterURL, Declaration{
		Key: "spark.master", Default: "local[*]", Env: []string{"MASTER"}, Roles: Submit | GoDriver,
		Doc: "Where the application runs.",
	})
	Remote = declare(text, Declaration{
		Key: "spark.remote", Env: []string{"SPARK_REMOTE"}, Roles: Submit,
		Doc: "The Spark Connect server to use in place of a master.",
	})
	DeployMode = declare(oneOf("client", "cluster"), Declaration{
		Key: "spark.submit.deployMode", Default: "client", Env: []string{"DEPLOY_MODE"}, Roles: Submit,
		Doc: "Whether the driver runs on this machine or in the cluster.",
	})
	AppName = declare(text, Declaration{
		Key: "spark.app.name", Roles: Submit | GoDriver,
		Doc: "The application's name. Without it, the main class or the file's name.",
	})
	DriverMemory = declare(size, Declaration{
		Key: "spark.driver.memory", Default: "1g", Env: []string{"SPARK_DRIVER_MEMORY", "SPARK_MEM"}, Roles: Submit | GoDriver,
		Doc: "The driver's heap.",
	})
	DriverCores = declare(count, Declaration{
		Key: "spark.driver.cores", Default: "1", Roles: Submit,
		Doc: "The driver's cores, in cluster mode.",
	})
	Supervise = declare(boolean, Declaration{
		Key: "spark.driver.supervise", Default: "false", Roles: Submit,
		Doc: "Whether a driver that fails is started again, in cluster mode.",
	})
	Wait = declare(boolean, Declaration{
		Key: "spark.standalone.submit.waitAppCompletion", Default: "false", Roles: Submit,
		Doc: "Whether submit follows a job in cluster mode to its end, as --wait does.",
	})
	DriverEnv = declare(text, Declaration{
		Key: "spark.ferro.driverEnv.*", Roles: Submit,
		Doc: "A variable for the driver, in cluster mode. None of submit's own reaches it.",
	})
	WorkerPaths = declare(text, Declaration{
		Key: "spark.ferro.workerPaths", Roles: Submit,
		Doc: "Folders that every worker has, separated by commas. Files in them are not uploaded.",
	})
	ConnectTimeout = declare(duration, Declaration{
		Key: "spark.ferro.connectTimeout", Default: "10s", Roles: Submit,
		Doc: "How long a client tries to reach a master that has not answered it yet.",
	})
	DriverDefaultJavaOptions = declare(javaOptions, Declaration{
		Key: "spark.driver.defaultJavaOptions", Roles: Submit,
		Doc: "Options for the driver's JVM, placed before spark.driver.extraJavaOptions.",
	})
	DriverJavaOptions = declare(javaOptions, Declaration{
		Key: "spark.driver.extraJavaOptions", Roles: Submit,
		Doc: "Options for the driver's JVM.",
	})
	DriverClassPath = declare(text, Declaration{
		Key: "spark.driver.extraClassPath", Roles: Submit,
		Doc: "Entries for the front of the driver's class path.",
	})
	DriverDefaultClassPath = declare(text, Declaration{
		Key: "spark.driver.defaultExtraClassPath", Roles: Submit,
		Doc: "Entries that follow spark.driver.extraClassPath.",
	})
	DriverLibraryPath = declare(text, Declaration{
		Key: "spark.driver.extraLibraryPath", Roles: Submit,
		Doc: "Folders added to the driver's native library path.",
	})
	DriverHost = declare(text, Declaration{
		Key: "spark.driver.host", Roles: Submit | GoDriver,
		Doc: "The address at which executors reach the driver. Without it, the one that leads to the master.",
	})
	DriverBindAddress = declare(text, Declaration{
		Key: "spark.driver.bindAddress", Roles: Submit | GoDriver,
		Doc: "The address that the driver binds, if not spark.driver.host.",
	})
	ExecutorMemory = declare(size, Declaration{
		Key: "spark.executor.memory", Default: "1g", Env: []string{"SPARK_EXECUTOR_MEMORY"}, Roles: Submit | GoDriver,
		Doc: "Each executor's heap.",
	})
	ExecutorCores = declare(count, Declaration{
		Key: "spark.executor.cores", Env: []string{"SPARK_EXECUTOR_CORES"}, Roles: Submit | GoDriver,
		Doc: "Each executor's cores. Without it, an executor takes all that its worker has free.",
	})
	ExecutorInstances = declare(integer, Declaration{
		Key: "spark.executor.instances", Roles: Submit | GoDriver,
		Doc: "How many executors to run. Without spark.executor.cores they share spark.cores.max, or have one core each.",
	})
	CoresMax = declare(count, Declaration{
		Key: "spark.cores.max", Roles: Submit | GoDriver,
		Doc: "The most cores that the application takes in all.",
	})
	DynamicAllocation = declare(boolean, Declaration{
		Key: "spark.dynamicAllocation.enabled", Default: "false", Roles: GoDriver,
		Doc: "Whether the driver asks for executors and gives them back as its work changes.",
	})
	Jars = declare(text, Declaration{
		Key: "spark.jars", Roles: Submit,
		Doc: "Jars for the driver and the executors, separated by commas. Globs are expanded.",
	})
	Files = declare(text, Declaration{
		Key: "spark.files", Roles: Submit | GoDriver,
		Doc: "Files for each executor's folder, separated by commas. Globs are expanded.",
	})
	Archives = declare(text, Declaration{
		Key: "spark.archives", Roles: Submit,
		Doc: "Archives to unpack in each executor's folder, separated by commas.",
	})
	PyFiles = declare(text, Declaration{
		Key: "spark.submit.pyFiles", Roles: Submit,
		Doc: "Files for PYTHONPATH (.py, .zip, .egg), separated by commas.",
	})
	Packages = declare(text, Declaration{
		Key: "spark.jars.packages", Roles: Submit,
		Doc: "Maven packages (group:artifact:version), separated by commas.",
	})
	ExcludePackages = declare(text, Declaration{
		Key: "spark.jars.excludes", Roles: Submit,
		Doc: "Maven packages (group:artifact) to leave out, separated by commas.",
	})
	Repositories = declare(text, Declaration{
		Key: "spark.jars.repositories", Roles: Submit,
		Doc: "More Maven repositories, separated by commas.",
	})
	IvyDir = declare(text, Declaration{
		Key: "spark.jars.ivy", Roles: Submit,
		Doc: "Where packages are kept. Without it, Spark's folder in the user's home, or Ferro's cache if there is no home.",
	})
	IvySettings = declare(text, Declaration{
		Key: "spark.jars.ivySettings", Roles: Submit,
		Doc: "An Ivy settings file for finding packages.",
	})
	Python = declare(text, Declaration{
		Key: "spark.pyspark.python", Default: "python3", Env: []string{"PYSPARK_PYTHON"}, Roles: Submit,
		Doc: "The Python of the executors, and of the driver unless that has its own.",
	})
	DriverPython = declare(text, Declaration{
		Key: "spark.pyspark.driver.python", Env: []string{"PYSPARK_DRIVER_PYTHON"}, Roles: Submit,
		Doc: "The Python of the driver.",
	})
)

// Settings that Ferro reads for Go drivers. Spark's drivers read most of them too, for themselves.
var (
	TaskCores = declare(count, Declaration{
		Key: "spark.task.cpus", Default: "1", Roles: GoDriver,
		Doc: "The cores that each task takes.",
	})
	TaskMaxFailures = declare(count, Declaration{
		Key: "spark.task.maxFailures", Default: "4", Roles: GoDriver,
		Doc: "How often one task may fail before its job does. With a local master the default is 1, or the F of local[N,F].",
	})
	StageMaxAttempts = declare(count, Declaration{
		Key: "spark.stage.maxConsecutiveAttempts", Default: "4", Roles: GoDriver,
		Doc: "How often a stage may lose its input before its job fails.",
	})
	Parallelism = declare(count, Declaration{
		Key: "spark.default.parallelism", Roles: GoDriver,
		Doc: "How many partitions a dataset has unless it says otherwise. Without it, twice the cores that the application can have.",
	})
	MaxSplitSize = declare(byteSize, Declaration{
		Key: "spark.files.maxPartitionBytes", Default: "128m", Roles: GoDriver,
		Doc: "The most of a text file that one task reads.",
	})
	MaxResultSize = declare(sizeOrZero, Declaration{
		Key: "spark.driver.maxResultSize", Default: "1g", Roles: GoDriver,
		Doc: "The most that one job may collect, or 0 for no limit.",
	})
	SchedulerMode = declare(oneOf("FIFO", "FAIR"), Declaration{
		Key: "spark.scheduler.mode", Default: "FIFO", Roles: GoDriver,
		Doc: "Whether the oldest job gets every core that it can use, or pools share them equally.",
	})
	MinExecutors = declare(countOrZero, Declaration{
		Key: "spark.dynamicAllocation.minExecutors", Default: "0", Roles: GoDriver,
		Doc: "The fewest executors under dynamic allocation.",
	})
	MaxExecutors = declare(count, Declaration{
		Key: "spark.dynamicAllocation.maxExecutors", Roles: GoDriver,
		Doc: "The most executors under dynamic allocation.",
	})
	ExecutorIdleTimeout = declare(duration, Declaration{
		Key: "spark.dynamicAllocation.executorIdleTimeout", Default: "60s", Roles: GoDriver,
		Doc: "How long an executor may be idle before it is given back.",
	})
	HeartbeatInterval = declare(duration, Declaration{
		Key: "spark.executor.heartbeatInterval", Default: "10s", Roles: GoDriver,
		Doc: "How often executors and the driver report their memory.",
	})
	NetworkTimeout = declare(duration, Declaration{
		Key: "spark.network.timeout", Default: "120s", Roles: GoDriver,
		Doc: "How long an executor may be silent before it is lost.",
	})
	RegistrationTimeout = declare(duration, Declaration{
		Key: "spark.ferro.registrationTimeout", Default: "60s", Roles: GoDriver,
		Doc: "How long a driver tries to reach a master.",
	})
	UIEnabled = declare(boolean, Declaration{
		Key: "spark.ui.enabled", Default: "true", Roles: GoDriver,
		Doc: "Whether the driver serves its web page.",
	})
	UIPort = declare(port, Declaration{
		Key: "spark.ui.port", Default: "4040", Roles: GoDriver,
		Doc: "That page's port. If it is taken, one of the next 16, or else any.",
	})
	ConsoleProgress = declare(boolean, Declaration{
		Key: "spark.ui.showConsoleProgress", Default: "true", Roles: GoDriver,
		Doc: "Whether to draw a progress bar when stderr is a terminal.",
	})
	EventLog = declare(boolean, Declaration{
		Key: "spark.eventLog.enabled", Default: "false", Roles: GoDriver,
		Doc: "Whether to write an event log for the History Server.",
	})
	EventLogDir = declare(text, Declaration{
		Key: "spark.eventLog.dir", Default: "/tmp/spark-events", Roles: GoDriver,
		Doc: "The folder of event logs, as a path or a file: URI. It must exist.",
	})
	EventLogCompress = declare(boolean, Declaration{
		Key: "spark.eventLog.compress", Default: "false", Roles: GoDriver,
		Doc: "Whether to compress the event log, with zstd.",
	})
	LogConf = declare(boolean, Declaration{
		Key: "spark.logConf", Default: "false", Roles: GoDriver,
		Doc: "Whether the driver logs its settings when it starts.",
	})
	LogLevel = declare(oneOf("ALL", "TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", "OFF"), Declaration{
		Key: "spark.log.level", Default: "WARN", Roles: GoDriver,
		Doc: "The least that the driver logs on stderr.",
	})
	DriverLogDir = declare(text, Declaration{
		Key: "spark.driver.log.localDir", Roles: GoDriver,
		Doc: "A folder in which the driver also writes driver.log, as JSON, from INFO up.",
	})
)

// Settings that several programs share.
var (
	SparkHome = declare(text, Declaration{
		Key: "spark.ferro.sparkHome", Env: []string{"SPARK_HOME"}, Roles: Submit | Worker,
		Doc: "The Spark to run. Without it, an installed pyspark.",
	})
	StopGrace = declare(duration, Declaration{
		Key: "spark.ferro.stopGrace", Default: "10s", Roles: Submit | Worker | GoDriver,
		Doc: "How long processes that Ferro stops have between SIGTERM and SIGKILL.",
	})
	StartupCache = declare(boolean, Declaration{
		Key: "spark.ferro.startupCache.enabled", Default: "true", Env: []string{"FERRO_STARTUP_CACHE"}, Roles: Submit | Worker,
		Doc: "Whether JVMs get Ferro's faster start, and whether a missing start-up cache is built in the background.",
	})
	StartupCacheSize = declare(size, Declaration{
		Key: "spark.ferro.startupCache.maxSize", Default: "1g", Roles: Submit | Worker,
		Doc: "The most disk that the start-up cache takes. The archives used longest ago go first.",
	})
	RedactionRegex = declare(text, Declaration{
		Key: "spark.redaction.regex", Roles: Submit | Master | Worker | GoDriver,
		Doc: "More names to hide the values of. Those with secret, password, token or access key always are.",
	})
)
