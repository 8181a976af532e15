<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <parent>
    <groupId>wasmill</groupId>
    <artifactId>wasmill-udf-kotlin</artifactId>
    <version>0.1.0</version>
    <relativePath>sdk/pom.xml</relativePath>
  </parent>
  <artifactId>wordcount</artifactId>

  <dependencies>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <version>5.11.4</version>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
