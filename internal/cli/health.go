package cli

import (
	"fmt"
	"io"
	"net/http"
	"time"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"
)

func init() {
	commands = append(commands, caddycmd.Command{
		Name:  "health",
		Usage: "URL",
		Short: "Asks whether a gateway is alive or ready",
		Long: `Succeeds if the URL, such as http://127.0.0.1:8080/mcp/readyz, answers 200 within
four seconds. It is for probes in an image without curl.`,
		CobraFunc: func(cmd *cobra.Command) {
			cmd.Args, cmd.RunE = cobra.ExactArgs(1), func(_ *cobra.Command, args []string) error { return probe(args[0]) }
		},
	})
}

func probe(url string) error {
	client := http.Client{
		Timeout:       4 * time.Second,
		Transport:     new(http.Transport), // no proxy from the environment
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	response, err := client.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		reason, _ := io.ReadAll(io.LimitReader(response.Body, 512))
		return fmt.Errorf("the answer is %s: %q", response.Status, reason)
	}
	return nil
}
