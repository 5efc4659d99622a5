package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"reflect"
	"regexp"
	"strings"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

// reworded is our help for those of Caddy's commands that every user needs.
var reworded = map[string]caddycmd.Command{
	"run": {Usage: "[--config FILE]", Short: "Runs the gateway until it is stopped",
		Long: `Serves a configuration, by default the Caddyfile of the current folder. On Ctrl-C
or SIGTERM it lets running calls finish, and exits.`},
	"start": {Usage: "[--config FILE]", Short: "Runs the gateway in the background",
		Long: `Does what "ctxgate run" does in a new process, and returns once that serves. Its
log goes on to this terminal. "ctxgate stop" ends it.`},
	"reload": {Usage: "[--config FILE] [--force]", Short: "Applies a changed configuration without dropping a call",
		Long: `Sends the configuration, by default the Caddyfile of the current folder, to the
running gateway's admin endpoint. If it has a mistake, the old one goes on serving.`},
	"stop": {Usage: "[--config FILE]", Short: "Stops the gateway, and lets running calls finish",
		Long: `Asks the running gateway to stop, through its admin endpoint. If the
configuration moves that endpoint, name the file with --config.`},
	"validate": {Usage: "[--config FILE]", Short: "Checks a configuration and the files that it names",
		Long: `Loads a configuration, by default the Caddyfile of the current folder, and names
its first mistake. It writes no file, reaches no upstream and starts no process.`},
	"adapt": {Usage: "[--config FILE] [--pretty]", Short: "Prints a Caddyfile as JSON",
		Long: `Prints a configuration, by default the Caddyfile of the current folder, as the
JSON that the server loads.`},
}

// caddyCommands are Caddy's commands, by name.
func caddyCommands() map[string]*cobra.Command {
	all := map[string]*cobra.Command{}
	for name, command := range caddycmd.Commands() {
		ours, isReworded := reworded[name]
		if isReworded {
			command.Usage, command.Short, command.Long = ours.Usage, ours.Short, ours.Long
		}
		command.Long = strings.ReplaceAll(command.Long, "$ caddy ", "$ ctxgate ")
		if all[name] = newCommand(command); isReworded {
			rewordFlags(all[name])
		}
	}
	all["run"].PreRun = warnOfNothingToServe
	delete(all, "version")
	for _, name := range []string{"upgrade", "add-package", "remove-package"} {
		all[name] = &cobra.Command{Use: name, Hidden: true, DisableFlagParsing: true, RunE: func(*cobra.Command, []string) error {
			return fmt.Errorf("`%s` would replace ctxgate with a build of Caddy; install a newer ctxgate as you installed this one, or add modules with xcaddy", name)
		}}
	}
	return all
}

func rewordFlags(cmd *cobra.Command) {
	cmd.Args = cobra.NoArgs // Caddy would ignore the file in `run FILE`
	cmd.Flag("config").Usage, cmd.Flag("adapter").Usage = configUsage, adapterUsage
	if pingback := cmd.Flag("pingback"); pingback != nil {
		pingback.Hidden = true // only `start` passes it
	}
}

// warnOfNothingToServe speaks up where Caddy would wait in silence.
func warnOfNothingToServe(cmd *cobra.Command, _ []string) {
	if _, err := os.Stat("Caddyfile"); errors.Is(err, fs.ErrNotExist) && !cmd.Flag("config").Changed && !cmd.Flag("resume").Changed {
		cmd.PrintErrln("Warning: this folder has no Caddyfile, so nothing is served. Name one with --config, or see `ctxgate sidecar --help`.")
	}
}

func versionCommand() *cobra.Command {
	return &cobra.Command{Use: "version", Short: "Prints the version", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		_, err := fmt.Fprintln(cmd.OutOrStdout(), cmd.Root().Version)
		return err
	}}
}

// manpageCommand stands in for Caddy's, which exists only under Caddy's own root.
func manpageCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "manpage --directory DIR", Short: "Writes a manual page for each command", Args: cobra.NoArgs}
	dir := cmd.Flags().StringP("directory", "o", "", "The `DIR` to write them to")
	_ = cmd.MarkFlagRequired("directory")
	cmd.RunE = func(*cobra.Command, []string) error {
		if err := os.MkdirAll(*dir, 0o755); err != nil {
			return err
		}
		return doc.GenManTree(cmd.Root(), &doc.GenManHeader{Title: "ctxgate", Section: "1"}, *dir)
	}
	return cmd
}

var ownMistake = regexp.MustCompile(`(?s)(?:provision http\.handlers\.ctxgate|tokens for 'ctxgate'): (.*)`)

// configurationMistake is what the gateway said of a configuration, which Caddy
// logs behind the names of all the modules above it. It is empty for other errors.
func configurationMistake(err error) string {
	message := err.Error()
	var answer struct {
		Error string `json:"error"`
	}
	if _, body, _ := strings.Cut(message, "HTTP 400: "); json.Unmarshal([]byte(body), &answer) == nil {
		message = answer.Error // of the admin endpoint, to a reload
	}
	if found := ownMistake.FindStringSubmatch(message); found != nil {
		return found[1]
	}
	return ""
}

// exitStatus is 1, or the status in an error of Caddy's, whose type is not exported.
func exitStatus(err error) int {
	if value := reflect.Indirect(reflect.ValueOf(err)); value.Kind() == reflect.Struct {
		if status := value.FieldByName("ExitCode"); status.CanInt() {
			return int(status.Int())
		}
	}
	return 1
}
