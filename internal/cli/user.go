package cli

import (
	"crypto/rand"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/cli/output"
	"github.com/gantrymq/gantry/internal/flagvalue"
)

func userCommand() *cobra.Command {
	return parentCommand(&cobra.Command{
		Use:     "user",
		Aliases: []string{"users"},
		Short:   "Say who may do what",
		Long: `Manage users, their permissions and their tokens. The first user turns access control
on, and must be an admin. From then on, commands sign in by GANTRY_USER and
GANTRY_PASSWORD, or by GANTRY_TOKEN.`,
		Example: `  gantry user create admin --role admin
  gantry user create checkout --publish 'orders*' --subscribe payments --groups 'checkout-*'`,
	}, userCreateCommand(), userListCommand(), userDescribeCommand(), userUpdateCommand(), userDeleteCommand(), userTokenCommand(),
		userImportCommand())
}

const patternsHelp = `A permission takes patterns, separated by commas: a name, with * for any text, and !
in front for an exception. A consumer needs --subscribe for its topics and --groups
for its group.`

// userFlags are what creating and updating share.
type userFlags struct {
	api.UserSettings
	passwordFile            string
	noPassword, newPassword bool
	dryRun                  *bool
}

func (u *userFlags) declare(cmd *cobra.Command) {
	f := cmd.Flags()
	f.Var(optional(&u.Role, "admin|read-only|none", func(text string) (string, error) {
		var role string
		err := flagvalue.Choice(&role, "admin", "read-only", "none").Set(text)
		return role, err
	}), "role", "what it may do everywhere")
	completeFlag(cmd, "role", completeWords("admin", "read-only", "none"))
	f.Var(patternList(&u.Publish), "publish", "topics that it may send to")
	f.Var(patternList(&u.Subscribe), "subscribe", "topics that it may read")
	f.Var(patternList(&u.Manage), "manage", "topics that it may create, change and delete")
	f.Var(patternList(&u.Groups), "groups", "groups that it may consume as")
	f.Var(patternList(&u.ManageGroups), "manage-groups", "groups that it may create, change, reset and delete")
	f.StringVar(&u.passwordFile, "password-file", "", "`file` that has its password; - is standard input")
	f.BoolVar(&u.noPassword, "no-password", false, "let it sign in by tokens only")
	cmd.MarkFlagsMutuallyExclusive("password-file", "no-password")
	u.dryRun = dryRunFlag(cmd)
}

// patternList adds to a list each time that its flag is given. An empty text makes the list empty.
func patternList(field **[]string) listFlag {
	return listFlag{parsedFlag{"patterns", func(text string) error {
		if *field == nil {
			*field = &[]string{}
		}
		for pattern := range strings.SplitSeq(text, ",") {
			pattern = strings.TrimSpace(pattern)
			if pattern != "" {
				**field = append(**field, pattern)
			}
		}
		return nil
	}}}
}

// choosePassword returns the password only if it was generated here, and so has to be shown.
func (u *userFlags) choosePassword(r *remote) (made string, err error) {
	switch {
	case u.passwordFile != "":
		u.Password = new(string)
		*u.Password, err = readPassword(u.passwordFile, r.stdin, r.Warn)
	case u.noPassword:
		u.Password = new("")
	case u.newPassword:
		u.Password = new(rand.Text())
		made = output.If(*u.dryRun, "", *u.Password)
	}
	return made, err
}

// A secretResult adds to the node's answer a secret that only this command knows.
type secretResult struct {
	api.UserResult
	Password string `json:"password,omitempty"`
	Token    string `json:"token,omitempty"`
}

// showSecret prints a secret alone on standard output, for a script to take.
func (r *remote) showSecret(result secretResult, say func(*output.Printer)) {
	secret := result.Password + result.Token
	r.Show(result, func() {
		if secret == "" {
			say(r.Printer)
			return
		}
		say(r.ToStderr())
		r.Note("This is its %s, which cannot be shown again:", output.If(result.Token == "", "password", "token"))
		r.Say("%s", secret)
	})
}

func userCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a user",
		Long: `Create a user. Unless it is given one, it gets a random password, which is printed once.
Its name and password are also its RocketMQ access key and secret key, and its Kafka login.

` + patternsHelp,
		Example: `  gantry user create admin --role admin
  gantry user create billing --subscribe 'orders*,!orders-test' --groups billing
  gantry user create prometheus --role read-only --subscribe '!*' --no-password`,
		Args: checkArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}
	var u userFlags
	u.declare(cmd)
	return remoteCommand(cmd, func(r *remote, args []string) (err error) {
		var result secretResult
		u.newPassword = args[0] != api.Anonymous
		result.Password, err = u.choosePassword(r)
		if err != nil {
			return err
		}
		result.UserResult, err = api.Call[api.UserResult](r.ctx, r.client, http.MethodPost, "/users", api.DryRun(*u.dryRun),
			api.NewUser{Name: args[0], UserSettings: u.UserSettings})
		if err == nil {
			r.showSecret(result, func(p *output.Printer) { p.SayDone(result.Result, "create", "user %s", args[0]) })
		}
		return err
	})
}

func userUpdateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "update NAME",
		Short: "Change a user's role, permissions or password",
		Long: `Change a user, at once and also on connections that are open. Each right that is
given replaces the list that it had, and '' empties that.

` + patternsHelp,
		Example: `  gantry user update billing --subscribe orders,refunds
  gantry user update billing --new-password`,
		Args: checkArgs, ValidArgsFunction: completeFirst("/users"),
	}
	var u userFlags
	u.declare(cmd)
	cmd.Flags().BoolVar(&u.newPassword, "new-password", false, "give it a random password, and print that")
	cmd.MarkFlagsMutuallyExclusive("password-file", "no-password", "new-password")
	return remoteCommand(cmd, func(r *remote, args []string) (err error) {
		var result secretResult
		result.Password, err = u.choosePassword(r)
		if err != nil {
			return err
		}
		if u.UserSettings == (api.UserSettings{}) {
			return usageError(cmd, errors.New("name something to change, such as --publish"))
		}
		result.UserResult, err = api.Call[api.UserResult](r.ctx, r.client, http.MethodPatch, api.UserPath(args[0]),
			api.DryRun(*u.dryRun), u.UserSettings)
		if err == nil {
			lines := func() []string {
				return output.Differences(output.UserFields(result.Before), output.UserFields(result.After))
			}
			r.showSecret(result, func(p *output.Printer) { p.SayUpdated(result.Result, "user "+args[0], lines) })
		}
		return err
	})
}

func userDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:        "delete NAME",
		SuggestFor: []string{"rm", "remove", "revoke"},
		Short:      "Delete a user, and cut off its clients",
		Example:    "  gantry user delete billing --yes",
		Args:       checkArgs, ValidArgsFunction: completeFirst("/users"),
	}
	yes, dryRun := yesFlag(cmd), dryRunFlag(cmd)
	return remoteCommand(cmd, func(r *remote, args []string) error {
		if !*yes && !*dryRun && r.interactive() {
			if err := r.confirm("Really delete user %s, and cut off its clients?", args[0]); err != nil {
				return err
			}
		}
		result, err := api.Call[api.UserResult](r.ctx, r.client, http.MethodDelete, api.UserPath(args[0]), api.DryRun(*dryRun), nil)
		if err == nil {
			r.Show(result, func() { r.SayDone(result.Result, "delete", "user %s", args[0]) })
		}
		return err
	})
}

func userImportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "import FILE",
		Short: "Import Apache RocketMQ's plain_acl.yml",
		Long: `Create the accounts of a plain_acl.yml as users, all or none, so that clients keep their
keys. A user of the same name gets the account's role, permissions and key.`,
		Example: "  gantry user import conf/plain_acl.yml --dry-run",
		Args:    checkArgs,
	}
	dryRun, drop := dryRunFlag(cmd), dropRestrictionsFlag(cmd)
	return remoteCommand(cmd, func(r *remote, args []string) error {
		file, err := readSecretFile(args[0], r.stdin, r.Warn)
		if err != nil {
			return err
		}
		query := url.Values{}
		maps.Copy(query, api.DryRun(*dryRun))
		if *drop {
			query.Set("dropRestrictions", "true")
		}
		result, err := api.Call[api.UserImport](r.ctx, r.client, http.MethodPost, "/import-users", query, file)
		if err != nil {
			return blameFile(err)
		}
		r.Warn(result.Warnings...)
		r.Show(result, func() {
			t := output.NewTable(append(userColumns, "CHANGE")...)
			for _, u := range result.Users {
				t.Add(append(userRow(u.After), output.If(u.Before == nil, "create", output.If(u.Changed, "update", "none")))...)
			}
			r.Print(t)
			r.SayDone(result.Result, "import", "%s", output.Count(len(result.Users), "user"))
		})
		return nil
	})
}

// tokenPrefix lets a scanner for leaked secrets recognise a token.
const tokenPrefix = "gantry_"

func userTokenCommand() *cobra.Command {
	return parentCommand(&cobra.Command{
		Use:     "token",
		Short:   "Create and delete tokens for the HTTP API",
		Example: "  gantry user token create deployer ci --expires-in 90d",
	}, tokenCreateCommand(), tokenDeleteCommand())
}

func tokenCreateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "create USER NAME",
		Short:   "Create a token with a user's permissions, and print it once",
		Example: "  gantry user token create deployer ci --expires-in 90d",
		Args:    checkArgs, ValidArgsFunction: completeFirst("/users"),
	}
	var life time.Duration
	cmd.Flags().Var(flagvalue.Duration(&life), "expires-in", "how long it lasts, such as 90d (default: for good)")
	return remoteCommand(cmd, func(r *remote, args []string) (err error) {
		result := secretResult{Token: tokenPrefix + rand.Text()}
		result.UserResult, err = api.Call[api.UserResult](r.ctx, r.client, http.MethodPost, api.UserPath(args[0])+"/tokens", nil,
			api.NewToken{Name: args[1], Token: result.Token, ExpiresIn: api.Duration(life)})
		if err == nil {
			r.showSecret(result, func(p *output.Printer) { p.SayDone(result.Result, "create", "token %s of user %s", args[1], args[0]) })
		}
		return err
	})
}

func tokenDeleteCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use:        "delete USER NAME",
		SuggestFor: []string{"rm", "remove", "revoke"},
		Short:      "Delete a token",
		Example:    "  gantry user token delete deployer ci",
		Args:       checkArgs, ValidArgsFunction: completeFirst("/users"),
	}, func(r *remote, args []string) error {
		result, err := api.Call[api.UserResult](r.ctx, r.client, http.MethodDelete, api.TokenPath(args[0], args[1]), nil, nil)
		if err == nil {
			r.Show(result, func() { r.SayDone(result.Result, "delete", "token %s of user %s", args[1], args[0]) })
		}
		return err
	})
}

var userColumns = []string{"NAME", "ROLE", "PERMISSIONS"}

func userRow(u *api.User) []any {
	var permissions []string
	for _, p := range output.PermissionFields(u) {
		permissions = append(permissions, output.If(p.Value == "", "", strings.ToLower(p.Name)+" "+p.Value))
	}
	text := output.JoinNonEmpty("; ", permissions...)
	return []any{u.Name, u.Role, output.If(text == "", output.None, text)}
}

func userListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list [SEARCH]",
		Aliases: []string{"ls"},
		Short:   "List users",
		Example: "  gantry user list",
		Args:    checkArgs, ValidArgsFunction: cobra.NoFileCompletions,
	}
	limit := limitFlag(cmd, 0)
	return remoteCommand(cmd, func(r *remote, args []string) error {
		query, whenEmpty := searchOf(args,
			"There are no users, so anyone may do anything. Create the first with: gantry user create admin --role admin")
		users, err := list[*api.User](r, "/users", query, *limit)
		if err == nil {
			showList(r, users, output.NewTable(userColumns...), userRow, whenEmpty)
		}
		return err
	})
}

func userDescribeCommand() *cobra.Command {
	return remoteCommand(&cobra.Command{
		Use:     "describe NAME",
		Aliases: []string{"show"},
		Short:   "Show a user's permissions and tokens",
		Example: "  gantry user describe billing",
		Args:    checkArgs, ValidArgsFunction: completeFirst("/users"),
	}, func(r *remote, args []string) error {
		u, err := get[*api.User](r, api.UserPath(args[0]), nil)
		if err != nil {
			return err
		}
		r.Show(u, func() {
			fields, tokens := output.NewTable(), output.NewTable("TOKEN", "CREATED", "EXPIRES")
			fields.AddField("Name", u.Name)
			for _, s := range output.UserFields(u) {
				fields.AddField(s.Name, s.Value)
			}
			fields.AddField("Created", output.Time(u.CreatedAt))
			for _, t := range u.Tokens {
				tokens.Add(t.Name, output.Time(t.CreatedAt), output.Time(t.ExpiresAt))
			}
			r.Print(fields)
			r.Section(tokens)
		})
		return nil
	})
}
