/**
 * Builds the Flink job for a plan that {@code wasmill submit} has made of a job file. Nothing here
 * is public API.
 */
package wasmill.flink.job;
