<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>wasmill</groupId>
    <artifactId>wasmill-udf-kotlin</artifactId>
    <version>0.1.0</version>
    <relativePath>sdk/pom.xml</relativePath>
  </parent>
  <artifactId>conformance</artifactId>
</project>
