package httpapi

import (
	"context"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/gantrymq/gantry/internal/api"
	"github.com/gantrymq/gantry/internal/auth"
	"github.com/gantrymq/gantry/internal/catalog"
	"github.com/gantrymq/gantry/internal/meta"
)

func (s *server) userRoutes() {
	route(s, "GET /users", huma.Operation{OperationID: "listUsers", Summary: "List users by name"}, s.listUsers)
	route(s, "POST /users", huma.Operation{
		OperationID: "createUser", Summary: "Create a user; the first turns access control on",
	}, s.createUser)
	route(s, "GET /users/{user}", huma.Operation{OperationID: "describeUser", Summary: "Describe a user"}, s.describeUser)
	route(s, "PATCH /users/{user}", huma.Operation{
		OperationID: "updateUser", Summary: "Change a user's role, permissions or password",
	}, s.updateUser)
	route(s, "DELETE /users/{user}", huma.Operation{OperationID: "deleteUser", Summary: "Delete a user"}, s.deleteUser)
	route(s, "POST /users/{user}/tokens", huma.Operation{OperationID: "addToken", Summary: "Let a token stand for a user"}, s.addToken)
	route(s, "DELETE /users/{user}/tokens/{token}", huma.Operation{
		OperationID: "removeToken", Summary: "Remove a token, by its name",
	}, s.removeToken)
	route(s, "POST /import-users", huma.Operation{
		OperationID: "importUsers", Summary: "Import Apache RocketMQ's plain_acl.yml", Tags: []string{"users"}, MaxBodyBytes: 8 << 20,
	}, s.importUsers)
}

// OfUser is part of the input of every route under a user.
type OfUser struct {
	User string `path:"user"`
}

// UserChange is the input of a route that changes a user, without the body.
type UserChange struct {
	OfUser
	Change
}

func (s *server) listUsers(ctx context.Context, in *ByName) (api.Page[*api.User], error) {
	page, err := s.operator(ctx).ListUsers(in.query())
	return pageOf(page, userOf), err
}

func (s *server) describeUser(ctx context.Context, in *OfUser) (*api.User, error) {
	u, err := s.operator(ctx).User(in.User)
	return userOf(u), err
}

func (s *server) createUser(ctx context.Context, in *struct {
	Change
	Body api.NewUser
}) (api.UserResult, error) {
	return in.userResult(s.operator(ctx).CreateUser(ctx, in.options(), in.Body.Name, userSettingsOf(in.Body.UserSettings)))
}

func (s *server) updateUser(ctx context.Context, in *struct {
	UserChange
	Body api.UserSettings
}) (api.UserResult, error) {
	return in.userResult(s.operator(ctx).UpdateUser(ctx, in.options(), in.User, userSettingsOf(in.Body)))
}

func (s *server) deleteUser(ctx context.Context, in *UserChange) (api.UserResult, error) {
	return in.userResult(s.operator(ctx).DeleteUser(ctx, in.options(), in.User))
}

func (s *server) addToken(ctx context.Context, in *struct {
	UserChange
	Body api.NewToken
}) (api.UserResult, error) {
	return in.userResult(s.operator(ctx).AddToken(ctx, in.options(), in.User, in.Body.Name, in.Body.Token, time.Duration(in.Body.ExpiresIn)))
}

func (s *server) removeToken(ctx context.Context, in *struct {
	UserChange
	Token string `path:"token"`
}) (api.UserResult, error) {
	return in.userResult(s.operator(ctx).RemoveToken(ctx, in.options(), in.User, in.Token))
}

func (s *server) importUsers(ctx context.Context, in *struct {
	Change
	DropRestrictions bool `query:"dropRestrictions" doc:"Import even though Gantry will allow what the file forbids."`
	Body             api.TextFile
}) (api.UserImport, error) {
	changes, warnings, err := s.operator(ctx).ImportUsers(ctx, in.options(), in.Body.Name, []byte(in.Body.Content), in.DropRestrictions)
	imported := api.UserImport{Result: api.Result{DryRun: in.DryRun, Warnings: warnings}}
	for _, change := range changes {
		r, _ := in.userResult(change, nil)
		imported.Users = append(imported.Users, r)
		imported.Changed = imported.Changed || r.Changed
	}
	return imported, err
}

func (c Change) userResult(change catalog.UserChange, err error) (api.UserResult, error) {
	result := api.Result{Changed: change.Action != "", DryRun: c.DryRun}
	return api.UserResult{Result: result, Before: userOf(change.Before), After: userOf(change.After)}, err
}

func userSettingsOf(asked api.UserSettings) auth.Settings {
	return auth.Settings{Role: (*meta.Role)(asked.Role), Password: asked.Password, Permissions: func(r *meta.Permissions) {
		for patterns, wanted := range map[*[]string]*[]string{
			&r.Publish: asked.Publish, &r.Subscribe: asked.Subscribe, &r.Manage: asked.Manage,
			&r.Groups: asked.Groups, &r.ManageGroups: asked.ManageGroups,
		} {
			if wanted != nil {
				*patterns = *wanted
			}
		}
	}}
}

func userOf(u *meta.User) *api.User {
	if u == nil {
		return nil
	}
	return &api.User{
		Name: u.Name, Role: string(u.Role), Rights: api.Rights(u.Permissions), HasPassword: u.Password != nil, CreatedAt: u.CreatedAt,
		Tokens: convertAll(u.Tokens, func(t meta.Token) api.Token {
			return api.Token{Name: t.Name, CreatedAt: t.CreatedAt, ExpiresAt: t.ExpiresAt}
		}),
	}
}
