// Package controller holds the two programs of the README, whole.
package controller
