module wordcount

go 1.26

require wasmill v0.0.0

replace wasmill => ./sdk
