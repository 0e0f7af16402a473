package option

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ferro-launch/ferro/conf"
)

// ownResources names the application of each of Spark's own main classes. With these, options and
// the application's arguments may be mixed.
var ownResources = map[string]string{
	"org.apache.spark.repl.Main":                               "spark-shell",
	"org.apache.spark.sql.application.ConnectRepl":             "connect-shell",
	"org.apache.spark.sql.hive.thriftserver.SparkSQLCLIDriver": "spark-internal",
	"org.apache.spark.sql.hive.thriftserver.HiveThriftServer2": "spark-internal",
	"org.apache.spark.sql.connect.service.SparkConnectServer":  "spark-internal",
}

// Options is a parsed command line.
type Options struct {
	App      string
	AppArgs  []string
	Settings []conf.Value // from --conf and from every option that stands for a setting, in order

	values map[*Option]string // the last of each
}

// Parse reads options up to the application, as Spark does.
func Parse(args []string) (*Options, error) {
	o := &Options{values: map[*Option]string{}}
	for len(args) > 0 {
		arg := args[0]
		args = args[1:]
		name, value, joined := arg, "", false
		if strings.HasPrefix(arg, "--") {
			name, value, joined = strings.Cut(arg, "=")
		}
		option := find(name)
		switch {
		case option == nil && o.App != "":
			o.AppArgs = append(o.AppArgs, arg)
			continue
		case option == nil && strings.HasPrefix(arg, "-"):
			name, _, _ = strings.Cut(arg, "=") // The value may be a secret.
			if find(name) != nil {
				return nil, fmt.Errorf("%s takes its value after a space: write %[1]s VALUE", name)
			}
			return nil, fmt.Errorf("unknown option %q: %s`ferro submit --help` lists them all", name, conf.DidYouMean(name, listedNames()))
		case option == nil:
			o.App, o.AppArgs = arg, args
			return o, nil
		case option.Arg != "" && !joined:
			if len(args) == 0 {
				return nil, fmt.Errorf("%s has no value: write %[1]s %s", name, option.Arg)
			}
			value, args = args[0], args[1:]
		}
		if err := o.Set(option, value); err != nil {
			return nil, err
		}
	}
	return o, nil
}

// Listed returns the options that the help shows, in its order.
func Listed() (options []*Option) {
	for _, group := range table {
		options = append(options, group.options...)
	}
	return slices.DeleteFunc(options, func(option *Option) bool { return option.Doc == "" })
}

func listedNames() (names []string) {
	for _, option := range Listed() {
		names = append(names, option.Name)
	}
	return names
}

// Set gives an option a value, as if it came last.
func (o *Options) Set(option *Option, value string) error {
	o.values[option] = value
	setting := conf.Value{Key: option.key, Text: value, Layer: conf.Flag, Origin: option.Name}
	if option.asConf || option == Conf {
		setting.Layer = conf.ConfFlag
	}
	switch option {
	case Conf:
		var ok bool
		if setting.Key, setting.Text, ok = strings.Cut(value, "="); !ok {
			key, _, _ := strings.Cut(value, " ") // What follows may be a secret.
			return fmt.Errorf("--conf %q has no value: write --conf KEY=VALUE", key)
		}
	case PropertiesFile, SparkVersion, SubmissionKey:
		if value == "" {
			return fmt.Errorf("%s is empty: give it a value, or leave it out", option.Name)
		}
	case Class:
		if resource, ok := ownResources[value]; ok {
			o.App = resource
		}
	}
	if option.key != "" || option == Conf {
		o.Settings = append(o.Settings, setting)
	}
	return nil
}

// Has reports whether an option was given. As in Spark, a switch is on whatever follows its "=".
func (o *Options) Has(option *Option) bool {
	_, given := o.values[option]
	return given
}

// Get returns an option's last value, or "".
func (o *Options) Get(option *Option) string { return o.values[option] }

// ForSpark returns the options that the driver's JVM needs. The value of each that stands for a
// setting passes through rewrite, which may leave it out.
func (o *Options) ForSpark(rewrite func(key, value string) (string, bool)) (args []string) {
	for _, group := range table {
		for _, option := range group.options {
			switch value, given := o.values[option]; {
			case !given || !option.forSpark:
			case option.Arg == "":
				args = append(args, option.Name)
			default:
				if value, keep := rewrite(option.key, value); keep {
					args = append(args, option.Name, value)
				}
			}
		}
	}
	return args
}

// Stray returns the options that stand after the application, where they are its arguments. It
// passes over switches and short names, which many programs have of their own.
func (o *Options) Stray() (names []string) {
	for _, arg := range o.AppArgs {
		name, _, _ := strings.Cut(arg, "=")
		if option := find(name); option != nil && option.Arg != "" && name == option.Name && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}
