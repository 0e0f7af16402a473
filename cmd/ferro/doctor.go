package main

import (
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/ferro-launch/ferro/conf"
	"github.com/ferro-launch/ferro/internal/self"
	"github.com/ferro-launch/ferro/launcher"
	"github.com/ferro-launch/ferro/submit/doctor"
)

var doctorCommand = &cli.Command{
	Name: "doctor", Usage: "check Java, Spark, Python, addresses and the master, and say how to mend what is wrong",
	Flags: []cli.Flag{
		&cli.StringFlag{Name: "master", Usage: "Check the master at `URL`.", DefaultText: "spark.master if that is a spark:// URL, else " + defaultMaster},
		&cli.StringFlag{Name: "spark-version", Usage: "Check this Spark `VERSION`, and install it if need be."},
		propertiesFlag,
	},
	Action: func(c *cli.Context) error {
		if err := wantArgs(c, 0, 0); err != nil {
			return err
		}
		request := launcher.Request{
			Sources:      conf.Sources{Env: conf.Environ(), PropertiesFile: c.String(propertiesFlag.Name)},
			SparkVersion: c.String("spark-version"), Command: append([]string{self.Path()}, os.Args[1:]...), Progress: console.Say,
		}
		if c.IsSet("master") {
			addresses, err := masterAddresses(c.String("master"))
			if err != nil {
				return err
			}
			request.Sources.Flags = []conf.Value{{Key: conf.MasterAddress.Key, Text: conf.StandaloneURL(addresses...), Layer: conf.Flag, Origin: "--master"}}
		}
		code := 0
		err := doctor.Examine(c.Context, request, defaultMaster, func(f doctor.Finding) {
			fmt.Printf("%-4s  %-9s  %s\n", f.Level, f.Subject, printable(f.Text))
			if f.Level == doctor.Failure {
				code = 1
			}
		})
		return exitWith(code, err)
	},
}
