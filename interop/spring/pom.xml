<?xml version="1.0" encoding="UTF-8"?>
<!-- A Spring Boot application, on the client that the starter brings. -->
<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>

  <parent>
    <groupId>io.github.gantrymq</groupId>
    <artifactId>interop</artifactId>
    <version>0</version>
  </parent>
  <artifactId>spring</artifactId>

  <dependencies>
    <dependency>
      <groupId>io.github.gantrymq</groupId>
      <artifactId>harness</artifactId>
      <version>0</version>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.apache.rocketmq</groupId>
      <artifactId>rocketmq-spring-boot-starter</artifactId>
      <version>2.3.6</version>
      <scope>test</scope>
    </dependency>
  </dependencies>
</project>
