// Package command is the operator's command line: coredns tenantzone COMMAND.
package command

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"

	"github.com/tenantzone/tenantzone/coredns-plugin/internal/control"
)

const usage = `Usage: coredns tenantzone COMMAND [FLAGS]

  backup DIRECTORY    save all zones of the running server as zone files, in a new directory
  restore DIRECTORY   put the zones of a backup back into the running server
  start-empty         serve the pools that are held back, without the records that the store lacks
  deleted             list the deleted zones whose records are still kept
  undelete            copy kept records back, once their tenant has the zones again
  purge               drop kept records for good, and free their disk

COMMAND -h lists its flags.
`

// misuse is a mistake on the command line.
type misuse struct{ error }

// invocation is one run of a command.
type invocation struct {
	flags  *flag.FlagSet
	args   []string
	out    io.Writer
	server control.Client
}

// Run carries out the command in args. It returns the exit status: 0, 1 for a failure, or 2 for a misuse.
func Run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	if len(args) == 0 {
		fmt.Fprint(stderr, usage)
		return 2
	}
	v := &invocation{flags: flag.NewFlagSet(args[0], flag.ContinueOnError), args: args[1:], out: stdout}
	v.flags.SetOutput(io.Discard)
	v.flags.StringVar(&v.server.DataDir, "data-dir", "/var/lib/tenantzone", "the server's data_dir, a `directory`")
	var err error
	switch args[0] {
	case "backup":
		err = v.backup(ctx)
	case "restore":
		err = v.restore(ctx)
	case "start-empty":
		err = v.startEmpty(ctx)
	case "deleted":
		err = v.deleted(ctx)
	case "undelete":
		err = v.undelete(ctx)
	case "purge":
		err = v.purge(ctx)
	case "help", "-h", "-help", "--help":
		fmt.Fprint(stdout, usage)
	default:
		fmt.Fprintf(stderr, "there is no command %q\n\n%s", args[0], usage)
		return 2
	}
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprintf(stdout, "%s\nFlags of %s:\n", usage, args[0])
		v.flags.SetOutput(stdout)
		v.flags.PrintDefaults()
		return 0
	}
	if err == nil {
		return 0
	}
	fmt.Fprintf(stderr, "%s: %v\n", args[0], err)
	if errors.As(err, &misuse{}) {
		fmt.Fprintf(stderr, "See: coredns tenantzone %s -h\n", args[0])
		return 2
	}
	return 1
}

// parse takes flags before and after the operand. directory is nil for a command that has none.
func (v *invocation) parse(directory *string) error {
	var operands []string
	for args := v.args; len(args) > 0; {
		if err := v.flags.Parse(args); errors.Is(err, flag.ErrHelp) {
			return err
		} else if err != nil {
			return misuse{err}
		}
		args = v.flags.Args()
		if len(args) > 0 {
			operands, args = append(operands, args[0]), args[1:]
		}
	}
	switch {
	case directory == nil && len(operands) > 0:
		return misuse{fmt.Errorf("%q is not a flag", operands[0])}
	case directory == nil:
	case len(operands) != 1 || operands[0] == "":
		return misuse{errors.New("name one directory for the backup")}
	default:
		*directory = operands[0]
	}
	return nil
}
