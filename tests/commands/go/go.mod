module grep

go 1.21
