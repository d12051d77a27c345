package cli

import (
	"fmt"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/gantrymq/gantry/internal/yamlfile"
)

const configFlag = "config"

// fillSettings sets the flags that were not given from the environment, and those
// still left from the config file.
func fillSettings(flags *pflag.FlagSet, lookupEnv func(string) (string, bool)) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		variable := "GANTRY_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if value, _ := lookupEnv(variable); value != "" && !f.Changed && f.Name != "help" && err == nil {
			if err = set(f, strings.TrimSpace(value)); err != nil {
				err = fmt.Errorf("%s: %w", variable, err)
			}
		}
	})
	path := flags.Lookup(configFlag).Value.String()
	if err != nil || path == "" {
		return err
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return fmt.Errorf("reading the config file: %w", err)
	}
	return fillFromYAML(flags, path, data)
}

func fillFromYAML(flags *pflag.FlagSet, path string, data []byte) error {
	file, err := yamlfile.Parse(path, data)
	if err != nil {
		return err
	}
	fields := yamlfile.Fields{}
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Name == configFlag || f.Name == "help" {
			return
		}
		fields[f.Name] = func(v yamlfile.Value) error {
			text, err := v.Text()
			switch {
			case err != nil:
				return v.Errorf("%s needs a single value; leave the line out for the default", f.Name)
			case f.Changed:
				return nil
			}
			if err := set(f, text); err != nil {
				return v.Errorf("%s: %w", f.Name, err)
			}
			return nil
		}
	})
	return file.Read(fields)
}

func set(f *pflag.Flag, text string) error {
	if f.Value.Type() == "bool" {
		on, err := yamlfile.ParseBool(text)
		if err != nil {
			return err
		}
		text = strconv.FormatBool(on)
	}
	f.Changed = true
	return f.Value.Set(text)
}
